import { Code, ConnectError } from "@connectrpc/connect";
import pRetry from "p-retry";

/** The server sends a heartbeat every 10 s, so this much silence is a lost connection. */
const SILENCE_MS = 30_000;

/** Why calls are not getting through, if they are not. */
export type Trouble = { kind: "unreachable" } | { kind: "busy" | "token"; message: string };
export type OnConnection = (trouble?: Trouble) => void;

function troubleOf(error: unknown): Trouble | undefined {
  if (!(error instanceof ConnectError)) return undefined;
  const { code, details, rawMessage: message } = error;
  if (code === Code.Unauthenticated) return { kind: "token", message };
  if (details.some((detail) => "type" in detail && detail.type === "google.rpc.RetryInfo"))
    return { kind: "busy", message };
  // The server's own errors, PANIC among them, have details. A network's or proxy's have none.
  const isCut = [Code.Unavailable, Code.Unknown, Code.Internal, Code.DataLoss].includes(code);
  return isCut && details.length === 0 ? { kind: "unreachable" } : undefined;
}

/** Makes calls that outlast a broken connection, and tells how the connection is. */
export class Retrier {
  constructor(private readonly onConnection: OnConnection) {}

  /** Reads a stream to its end, opening it again whenever it breaks. */
  follow<T>(
    signal: AbortSignal,
    open: (signal: AbortSignal) => AsyncIterable<T>,
    onMessage: (message: T) => void,
  ): Promise<void> {
    return this.repeat(signal, async () => {
      const watchdog = new AbortController();
      const giveUp = () => watchdog.abort(new ConnectError("no heartbeat", Code.Unavailable));
      let timer = setTimeout(giveUp, SILENCE_MS);
      try {
        for await (const message of open(AbortSignal.any([signal, watchdog.signal]))) {
          signal.throwIfAborted();
          clearTimeout(timer);
          timer = setTimeout(giveUp, SILENCE_MS);
          this.onConnection();
          onMessage(message);
        }
      } catch (error) {
        watchdog.signal.throwIfAborted();
        throw error;
      } finally {
        clearTimeout(timer);
      }
    });
  }

  /** Repeats a call until it is answered, so it must be one that is safe to repeat. */
  async repeat<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T> {
    const result = await pRetry(call, {
      signal,
      retries: Infinity,
      minTimeout: 200,
      maxTimeout: 2000,
      randomize: true,
      shouldRetry: ({ error }) => (troubleOf(error)?.kind ?? "token") !== "token",
      onFailedAttempt: ({ error }) => {
        // A refusal is an answer too.
        if (!signal.aborted) this.onConnection(troubleOf(error));
      },
    });
    signal.throwIfAborted();
    this.onConnection();
    return result;
  }
}
