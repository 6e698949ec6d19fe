import type { Connection } from "./connection.js";
import { cut } from "./errors.js";
import { wait } from "./wait.js";

/** After this much silence, an interactive client asks whether the server is still there. */
const PROBE_AFTER_MS = 3000;
/** Three of the server's heartbeats. */
const DEFAULT_SILENCE_SECONDS = 30;

/** One try at a call. It aborts itself when its connection has died in silence. */
export class Attempt extends AbortController {
  /** A call with one reply has none. */
  hasHeartbeats = true;
  /** The bytes of the request that are still to go out, where that is known. */
  unsent = (): number => 0;
  private silentSince?: number = Date.now();

  constructor(private readonly connection: Connection) {
    super();
    void this.watch();
  }

  /** Silence counts only while we listen, so a slow reader is not taken for a dead server. */
  listen(): void {
    this.silentSince = Date.now();
  }

  hear(): void {
    this.silentSince = undefined;
    this.connection.report(this);
  }

  private async watch(): Promise<void> {
    const { connection, signal } = this;
    const { interactive, silenceSeconds = DEFAULT_SILENCE_SECONDS } = connection.options;
    const limitMs = silenceSeconds * 1000;
    signal.addEventListener("abort", () => this.hear());
    while (!signal.aborted) {
      const unsent = this.unsent();
      await wait(Math.min(PROBE_AFTER_MS, limitMs) / 2, signal);
      const since = this.silentSince;
      if (since === undefined || signal.aborted) continue;
      const silenceMs = Date.now() - since;
      if (this.unsent() < unsent) {
        // A large board on a slow line is still going out.
        this.hear();
        this.listen();
      } else if (silenceMs > limitMs) {
        if (!this.hasHeartbeats && (await connection.answers(limitMs))) this.listen();
        else this.abort(cut(`the server has been silent for ${silenceSeconds} s`));
      } else if (interactive && this.hasHeartbeats && silenceMs > PROBE_AFTER_MS) {
        const isSilent = !(await connection.answers()) && since === this.silentSince;
        connection.report(this, isSilent && !signal.aborted ? { kind: "silent" } : undefined);
      }
    }
  }
}
