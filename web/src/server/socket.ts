// A streaming call over a WebSocket, as docs/http.md describes it.

import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type JsonValue,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { errorFromJson } from "@connectrpc/connect/protocol-connect";
import { type Connection, UpgradeError } from "./connection";

/** After this much silence, a call of its own finds out whether the server is still there. */
const PROBE_AFTER_MS = 3000;
/** The server sends a heartbeat every 10 s, so this much silence is a lost connection. */
const GIVE_UP_AFTER_MS = 30_000;

export interface Socket<I extends DescMessage> {
  send: (request: MessageInitShape<I>) => void;
  /** Resolves if the call ends well. */
  ended: Promise<void>;
}

const cut = () => new ConnectError("the connection was cut", Code.Unavailable);

/** A subprotocol's name has fewer characters to choose from than a URL has. */
function protocolsFor(token: string): string[] {
  const encoded = encodeURIComponent(token).replaceAll("(", "%28").replaceAll(")", "%29");
  return token ? ["lifestream", `bearer.${encoded}`] : [];
}

/** Returns a function to call whenever the server is heard. */
function watchSilence(
  socket: WebSocket,
  connection: Connection,
  signal: AbortSignal,
  giveUp: () => void,
): () => void {
  let [heardAt, unsent] = [Date.now(), 0];
  const hear = () => {
    heardAt = Date.now();
    connection.report(socket);
  };
  const check = async () => {
    // A large board on a slow line is still going out.
    if (socket.bufferedAmount < unsent) hear();
    unsent = socket.bufferedAmount;
    const since = heardAt;
    if (Date.now() - since > GIVE_UP_AFTER_MS) return giveUp();
    if (Date.now() - since < PROBE_AFTER_MS || signal.aborted) return;
    const isSilent = !(await connection.answers()) && since === heardAt && !signal.aborted;
    connection.report(socket, isSilent ? { kind: "silent" } : undefined);
  };
  const timer = setInterval(() => void check(), PROBE_AFTER_MS / 2);
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    hear();
  });
  return hear;
}

export function openSocket<I extends DescMessage, O extends DescMessage>(
  connection: Connection,
  method: DescMethod & { input: I; output: O },
  signal: AbortSignal,
  onMessage: (message: MessageShape<O>) => void,
): Socket<I> {
  signal.throwIfAborted();
  const url = `${connection.address}/${method.parent.typeName}/${method.name}`;
  const socket = new WebSocket(url.replace(/^http/i, "ws"), protocolsFor(connection.token));
  const life = new AbortController();
  let waiting: Uint8Array<ArrayBuffer>[] | undefined = [];
  socket.binaryType = "arraybuffer";

  const ended = new Promise<void>((resolve, reject: (error: Error) => void) => {
    const hear = watchSilence(socket, connection, life.signal, () => reject(cut()));
    const onOpen = () => {
      for (const bytes of waiting ?? []) socket.send(bytes);
      waiting = undefined;
    };
    const onData = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      hear();
      if (signal.aborted) return;
      if (typeof data === "string")
        reject(errorFromJson((JSON.parse(data) as { error: JsonValue }).error, undefined, cut()));
      else onMessage(fromBinary<O>(method.output, new Uint8Array(data)));
    };
    const onClose = async ({ code }: CloseEvent) => {
      if (code === 1000) resolve();
      else reject(waiting && (await connection.answers()) ? new UpgradeError() : cut());
    };
    socket.addEventListener("open", onOpen, life);
    socket.addEventListener("message", onData, life);
    socket.addEventListener("close", (event) => void onClose(event), life);
    signal.addEventListener("abort", () => reject(signal.reason as Error), life);
  }).finally(() => {
    life.abort();
    socket.close();
  });

  const send = (request: MessageInitShape<I>) => {
    const bytes = toBinary<I>(method.input, create<I>(method.input, request));
    if (waiting) waiting.push(bytes);
    else if (socket.readyState === WebSocket.OPEN) socket.send(bytes);
  };
  return { send, ended };
}
