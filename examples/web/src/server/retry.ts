import { Code, ConnectError } from "@connectrpc/connect";
import pRetry from "p-retry";

/** The server sends a heartbeat every 10 s, so this much silence is a lost connection. */
const SILENCE_MS = 30_000;
const CHANGE_RETRIES = 10;

export type OnConnection = (isConnected: boolean) => void;

function isBreak(error: unknown): boolean {
  if (!(error instanceof ConnectError)) return false;
  // The server's own errors, PANIC among them, have details. A network's or proxy's have none.
  const isFromServer = error.details.length > 0;
  const isCut = [Code.Unknown, Code.Internal, Code.DataLoss].includes(error.code);
  return error.code === Code.Unavailable || (isCut && !isFromServer);
}

/** Makes calls that outlast a broken connection, and tells how the connection is. */
export class Retrier {
  constructor(private readonly onConnection: OnConnection) {}

  /** Repeats a call that changes nothing until it is answered. */
  read<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T> {
    return this.repeat(signal, Infinity, call);
  }

  /** Gives up after a while, since a change that lands much later would be a surprise. */
  change<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T> {
    return this.repeat(signal, CHANGE_RETRIES, call);
  }

  /** Reads a stream to its end, opening it again whenever it breaks. */
  follow<T>(
    signal: AbortSignal,
    open: (signal: AbortSignal) => AsyncIterable<T>,
    onMessage: (message: T) => void,
  ): Promise<void> {
    return this.read(signal, async () => {
      const watchdog = new AbortController();
      const giveUp = () => watchdog.abort(new ConnectError("no heartbeat", Code.Unavailable));
      let timer = setTimeout(giveUp, SILENCE_MS);
      try {
        for await (const message of open(AbortSignal.any([signal, watchdog.signal]))) {
          signal.throwIfAborted();
          clearTimeout(timer);
          timer = setTimeout(giveUp, SILENCE_MS);
          this.onConnection(true);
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

  private async repeat<T>(signal: AbortSignal, retries: number, call: () => Promise<T>) {
    const result = await pRetry(call, {
      signal,
      retries,
      minTimeout: 200,
      maxTimeout: 2000,
      randomize: true,
      shouldRetry: ({ error }) => isBreak(error),
      onFailedAttempt: ({ error }) => {
        // A refusal is an answer too.
        if (!signal.aborted) this.onConnection(!isBreak(error));
      },
    });
    signal.throwIfAborted();
    this.onConnection(true);
    return result;
  }
}
