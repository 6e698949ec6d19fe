// A streaming call over a WebSocket, as docs/http.md describes it.

import { WebSocket } from "#websocket";
import {
  type DescMessage,
  type DescMethod,
  fromBinary,
  type JsonValue,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { errorFromJson } from "@connectrpc/connect/protocol-connect";
import type { Attempt } from "./attempt.js";
import type { Connection } from "./connection.js";
import { cut, UpgradeError } from "./errors.js";

/** A WebSocket cannot slow its sender. So a reader this far behind hangs up, and later resumes. */
const MAX_UNREAD_BYTES = 16 << 20;
const NORMAL_CLOSURE = 1000;

export interface Socket<I extends DescMessage, O extends DescMessage> {
  send: (request: MessageShape<I>) => void;
  replies: AsyncIterable<MessageShape<O>>;
}

/** A subprotocol's name has fewer characters to choose from than a URL has. */
function protocolsFor(token: string): string[] {
  const encoded = encodeURIComponent(token).replaceAll("(", "%28").replaceAll(")", "%29");
  return token ? ["lifestream", `bearer.${encoded}`] : [];
}

function errorIn(text: string): ConnectError {
  const { error } = JSON.parse(text) as { error: JsonValue };
  return errorFromJson(error, undefined, new ConnectError(text, Code.Unavailable));
}

export function openSocket<I extends DescMessage, O extends DescMessage>(
  connection: Connection,
  method: DescMethod & { input: I; output: O },
  attempt: Attempt,
): Socket<I, O> {
  const url = `${connection.address}/${method.parent.typeName}/${method.name}`;
  const socket = new WebSocket(url.replace(/^http/i, "ws"), protocolsFor(connection.token));
  const unread: (ArrayBuffer | string)[] = [];
  let unsent: Uint8Array<ArrayBuffer>[] | undefined = [];
  let unreadBytes = 0;
  let end: "normal" | "cut" | undefined;
  let wake: (() => void) | undefined;

  const finish = (how: typeof end) => {
    end ??= how;
    socket.close();
    wake?.();
  };
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    for (const bytes of unsent ?? []) socket.send(bytes);
    unsent = undefined;
  };
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer | string>) => {
    if (end) return;
    unread.push(data);
    if (typeof data !== "string") unreadBytes += data.byteLength;
    if (unreadBytes > MAX_UNREAD_BYTES) finish("cut");
    wake?.();
  };
  socket.onerror = () => finish("cut");
  socket.onclose = ({ code }) => finish(code === NORMAL_CLOSURE ? "normal" : "cut");
  attempt.signal.addEventListener("abort", () => finish("cut"));
  attempt.unsent = () => socket.bufferedAmount;

  function send(request: MessageShape<I>): void {
    const bytes = toBinary<I>(method.input, request);
    if (unsent) unsent.push(bytes);
    else if (socket.readyState === WebSocket.OPEN) socket.send(bytes);
  }

  async function* read(): AsyncGenerator<MessageShape<O>> {
    for (;;) {
      attempt.signal.throwIfAborted();
      const data = unread.shift();
      if (typeof data === "string") throw errorIn(data);
      if (data) {
        unreadBytes -= data.byteLength;
        yield fromBinary<O>(method.output, new Uint8Array(data));
      } else if (end === "normal") return;
      else if (end) throw unsent && (await connection.answers()) ? new UpgradeError() : cut();
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  }

  return { send, replies: read() };
}
