import { Code } from "@connectrpc/connect";
import type { CallOptions, Connection } from "./connection.js";
import { LifestreamError } from "./errors.js";
import { type Trouble, troubleOf } from "./trouble.js";
import { wait } from "./wait.js";

const DEFAULT_RETRY_SECONDS = 60;
const [FIRST_DELAY_MS, LAST_DELAY_MS] = [200, 2000];
/** A long wait is cut short, so that the time left is reported afresh. */
const MAX_WAIT_MS = 60_000;

/** Whether and when one call is tried again. */
export class Retries {
  private outage?: { since: number; failures: number; kind?: Trouble["kind"] };

  constructor(
    private readonly connection: Connection,
    private readonly options: CallOptions,
  ) {}

  /** The call has got through, or is over. */
  reset(): void {
    this.outage = undefined;
    this.connection.report(this);
  }

  /** `token` is the one that the failed attempt sent. */
  async waitOrThrow(error: unknown, token: string): Promise<void> {
    const [{ connection }, trouble] = [this, troubleOf(error)];
    if (!trouble) throw error;
    if (token !== connection.token) return;
    if (trouble.kind === "token" && !connection.options.interactive) throw error;

    const outage = (this.outage ??= { since: Date.now(), failures: 0 });
    const askedMs = (trouble.error.retrySeconds ?? 0) * 1000;
    if (Date.now() + askedMs - outage.since >= this.patienceMs(trouble))
      throw this.lastWord(trouble);
    // A server that has just come back fails one socket and then answers, as a bad proxy does.
    const isDoubtful = trouble.kind === "no-upgrade" && outage.kind !== "no-upgrade";
    outage.kind = trouble.kind;
    connection.report(this, isDoubtful ? { ...trouble, kind: "unreachable" } : trouble);
    this.options.onRetry?.(trouble.error);

    const backoffMs = FIRST_DELAY_MS * 2 ** outage.failures++ * (1 + Math.random());
    const delayMs = Math.max(Math.min(backoffMs, LAST_DELAY_MS), Math.min(askedMs, MAX_WAIT_MS));
    await wait(trouble.kind === "token" ? Infinity : delayMs, this.options.signal, [
      connection,
      "token",
    ]);
  }

  private patienceMs({ kind }: Trouble): number {
    const { hasAnswered, options } = this.connection;
    if (options.retrySeconds !== undefined) return options.retrySeconds * 1000;
    if (options.interactive) return Infinity;
    // A server that has never answered is most likely a wrong address.
    return kind === "unreachable" && !hasAnswered ? 0 : DEFAULT_RETRY_SECONDS * 1000;
  }

  /** By itself, `fetch` says only "fetch failed". */
  private lastWord({ kind, error }: Required<Trouble>): LifestreamError {
    if (kind !== "unreachable" || error.reason) return error;
    let root: Error = error;
    while (root.cause instanceof Error && root.cause.message) root = root.cause;
    const message = `cannot reach ${this.connection.address}: ${root.message}`;
    return Object.assign(new LifestreamError(message, Code.Unavailable), { cause: error });
  }
}
