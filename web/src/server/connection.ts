import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import pRetry from "p-retry";
import { LifeService } from "../generated/life/v1/life_service_pb";
import { SessionService } from "../generated/life/v1/session_service_pb";
import { detailsOf, explainWait } from "./errors";

/** Why calls are not getting through. Of several, the one that comes first here is shown. */
const TROUBLES = ["token", "unreachable", "silent", "unavailable", "no-upgrade", "busy"] as const;
export interface Trouble {
  kind: (typeof TROUBLES)[number];
  advice?: string;
  waitSeconds?: number;
}

/** The server answers calls, but a WebSocket to it does not open. */
export class UpgradeError extends Error {}

const PROBE_TIMEOUT_MS = 3000;
/** A long wait is cut short, so that the time left is said afresh. */
const MAX_WAIT_SECONDS = 60;
/** Browsers finish a request after its page has closed, but only up to 64 KiB in all. */
const MAX_KEEPALIVE_BYTES = 20_000;

function troubleOf(error: unknown): Trouble | undefined {
  if (error instanceof UpgradeError) return { kind: "no-upgrade" };
  if (!(error instanceof ConnectError)) return undefined;
  if (error.code === Code.Unauthenticated) return { kind: "token" };
  const { reason, retryDelay } = detailsOf(error);
  if (retryDelay && error.code === Code.Unavailable) return { kind: "unavailable" };
  if (retryDelay) {
    const waitSeconds = parseFloat(retryDelay);
    return { kind: "busy", waitSeconds, advice: explainWait(error, waitSeconds) };
  }
  // A proxy that refuses the request itself will do so again.
  if (/^HTTP 4(00|13)/.test(error.rawMessage)) return undefined;
  // The server's own errors have a reason. A network's or a proxy's have none.
  const cuts = [Code.Unavailable, Code.Unknown, Code.Internal, Code.DeadlineExceeded];
  const isCut = reason ? reason === "READER_STALLED" : cuts.includes(error.code);
  return isCut ? { kind: "unreachable" } : undefined;
}

const fetchOutlivingPage: typeof fetch = (url, init) => {
  const isSmall = init?.body instanceof Uint8Array && init.body.length < MAX_KEEPALIVE_BYTES;
  return fetch(url, { ...init, keepalive: isSmall });
};

/** One server. Fires `token` when that is set, and `trouble` when that may have changed. */
export class Connection extends EventTarget {
  readonly life: Client<typeof LifeService>;
  readonly sessions: Client<typeof SessionService>;
  token = "";
  private readonly troubles = new Map<unknown, Trouble>();

  constructor(readonly address: string) {
    super();
    const transport = (customFetch?: typeof fetch) =>
      createConnectTransport({
        baseUrl: address,
        useBinaryFormat: true,
        fetch: customFetch,
        interceptors: [
          (next) => (request) => {
            if (this.token) request.header.set("authorization", `Bearer ${this.token}`);
            return next(request);
          },
        ],
      });
    this.life = createClient(LifeService, transport());
    this.sessions = createClient(SessionService, transport(fetchOutlivingPage));
  }

  get trouble(): Trouble | undefined {
    const rank = ({ kind }: Trouble) => TROUBLES.indexOf(kind);
    return [...this.troubles.values()].sort((a, b) => rank(a) - rank(b))[0];
  }

  setToken(token: string): void {
    this.token = token;
    this.dispatchEvent(new Event("token"));
  }

  /** Each source has its own trouble, so that one call's success does not hide another's wait. */
  report(source: unknown, trouble?: Trouble): void {
    if (trouble) this.troubles.set(source, trouble);
    else if (!this.troubles.delete(source)) return;
    this.dispatchEvent(new Event("trouble"));
  }

  /** A refusal is an answer too. */
  answers(): Promise<boolean> {
    return this.life.getServerInfo({}, { timeoutMs: PROBE_TIMEOUT_MS }).then(
      () => true,
      (error) => troubleOf(error)?.kind !== "unreachable",
    );
  }

  /**
   * Repeats a call through outages, quotas and refused tokens, so it must be safe to repeat.
   * A stream calls `onHeard` for each message.
   */
  async retry<T>(call: (onHeard: () => void) => Promise<T>, signal?: AbortSignal): Promise<T> {
    let [last, token]: [Trouble | undefined, string] = [undefined, this.token];
    const onHeard = () => this.report(call, (last = undefined));
    const onFailedAttempt = async ({ error }: { error: Error }) => {
      const trouble = troubleOf(error);
      if (signal?.aborted || !trouble || token !== this.token) return;
      // A server that has just come back fails one socket and then answers, as a bad proxy does.
      const isDoubtful = trouble.kind === "no-upgrade" && last?.kind !== "no-upgrade";
      this.report(call, isDoubtful ? { kind: "unreachable" } : trouble);
      last = trouble;
      if (trouble.kind === "token") await this.waitForToken(signal);
      else if (trouble.waitSeconds)
        await this.waitForToken(signal, Math.min(trouble.waitSeconds, MAX_WAIT_SECONDS));
    };
    const attempt = () => {
      token = this.token;
      return call(onHeard);
    };
    try {
      return await pRetry(attempt, {
        signal,
        retries: Infinity,
        minTimeout: 200,
        maxTimeout: 2000,
        randomize: true,
        shouldRetry: ({ error }) => troubleOf(error) !== undefined,
        onFailedAttempt,
      });
    } finally {
      onHeard();
    }
  }

  /** Waits until a token is set, the time is up, or the call is given up. */
  private waitForToken(signal?: AbortSignal, seconds?: number): Promise<void> {
    const done = new AbortController();
    return new Promise<unknown>((resolve) => {
      this.addEventListener("token", resolve, done);
      signal?.addEventListener("abort", resolve, done);
      if (seconds) setTimeout(resolve, seconds * 1000);
    }).then(() => done.abort());
  }
}
