import type {
  DescMessage,
  DescMethodServerStreaming,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import {
  type Client as Stub,
  ConnectError,
  createClient,
  type Interceptor,
  type Transport,
} from "@connectrpc/connect";
import { createConnectTransport, createGrpcWebTransport } from "@connectrpc/connect-web";
import { createAsyncIterable } from "@connectrpc/connect/protocol";
import { checkPrivacy } from "./address.js";
import { Attempt } from "./attempt.js";
import { fromConnect, type LifestreamError } from "./errors.js";
import { LifeService } from "./generated/life/v1/life_service_pb.js";
import { SessionService } from "./generated/life/v1/session_service_pb.js";
import { Retries } from "./retries.js";
import { openSocket } from "./socket.js";
import { type Trouble, troubleOf, TROUBLES } from "./trouble.js";

export interface ConnectOptions {
  token?: string;
  /** The network is private, so the token may go to another machine without TLS. */
  allowPlaintext?: boolean;
  /** How long to keep trying. Default: 60 once the server has answered, and 0 before. */
  retrySeconds?: number;
  /** A connection that is silent for this long is dead. Default: 30. */
  silenceSeconds?: number;
  /**
   * For a page that people watch. It tries for ever, waits for `setToken` if its token is refused,
   * and soon reports a silent server. Streams use WebSockets, of which a browser allows many.
   */
  interactive?: boolean;
  fetch?: typeof fetch;
}

export interface CallOptions {
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal;
  /** The call has failed, and will be tried again. */
  onRetry?: (error: LifestreamError) => void;
}

const PROBE_TIMEOUT_MS = 3000;

/** One server. Fires `token` when that is set, and `trouble` when that may have changed. */
export class Connection extends EventTarget {
  /** The generated clients, which do nothing by themselves. */
  readonly stubs: { life: Stub<typeof LifeService>; sessions: Stub<typeof SessionService> };
  hasAnswered = false;
  private readonly streams: Transport;
  private readonly troubles = new Map<unknown, Trouble>();
  private bearer = "";

  constructor(
    readonly address: string,
    readonly options: ConnectOptions = {},
  ) {
    super();
    const authorize: Interceptor = (next) => (request) => {
      if (this.token) request.header.set("authorization", `Bearer ${this.token}`);
      return next(request);
    };
    const { fetch, token = "" } = options;
    const settings = { baseUrl: address, useBinaryFormat: true, fetch, interceptors: [authorize] };
    const calls = createConnectTransport(settings);
    this.streams = createGrpcWebTransport(settings);
    this.stubs = {
      life: createClient(LifeService, calls),
      sessions: createClient(SessionService, calls),
    };
    this.setToken(token);
  }

  get token(): string {
    return this.bearer;
  }

  /** The worst trouble that any call is in. */
  get trouble(): Trouble | undefined {
    const rank = ({ kind }: Trouble) => TROUBLES.indexOf(kind);
    return [...this.troubles.values()].sort((a, b) => rank(a) - rank(b))[0];
  }

  setToken(token: string): void {
    if (token && !this.options.allowPlaintext) checkPrivacy(this.address);
    this.bearer = token;
    this.dispatchEvent(new Event("token"));
  }

  /** Each source has its own trouble, so that one call's success does not hide another's wait. */
  report(source: unknown, trouble?: Trouble): void {
    if (trouble) this.troubles.set(source, trouble);
    else if (!this.troubles.delete(source)) return;
    this.dispatchEvent(new Event("trouble"));
  }

  /** A refusal is an answer too. */
  answers(timeoutMs = PROBE_TIMEOUT_MS): Promise<boolean> {
    return this.stubs.life.getServerInfo({}, { timeoutMs }).then(
      () => true,
      (error) => troubleOf(fromConnect(ConnectError.from(error)))?.kind !== "unreachable",
    );
  }

  /** One streaming call. Over `fetch`, a slow reader slows the server. */
  async *stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodServerStreaming<I, O>,
    request: MessageShape<I>,
    attempt: Attempt,
  ): AsyncGenerator<MessageShape<O>> {
    if (this.options.interactive) {
      const socket = openSocket<I, O>(this, method, attempt);
      socket.send(request);
      yield* socket.replies;
    } else {
      const requests = createAsyncIterable([request as MessageInitShape<I>]);
      yield* (await this.streams.stream(method, attempt.signal, undefined, {}, requests)).message;
    }
  }

  /** Repeats a call with one reply through outages and quotas, so it must be safe to repeat. */
  async retry<T>(
    call: (attempt: { signal: AbortSignal }) => Promise<T>,
    options?: CallOptions,
  ): Promise<T> {
    async function* once(attempt: Attempt) {
      attempt.hasHeartbeats = false;
      yield await call({ signal: attempt.signal });
    }
    for await (const reply of this.resume(once, options)) return reply;
    throw new Error("the call ended with no reply");
  }

  /** Yields the replies of a stream, which `open` starts again after each break. */
  async *resume<T>(
    open: (attempt: Attempt) => AsyncIterable<T>,
    options: CallOptions = {},
  ): AsyncGenerator<T, void> {
    const [{ signal }, retries] = [options, new Retries(this, options)];
    try {
      for (;;) {
        signal?.throwIfAborted();
        const [attempt, token] = [new Attempt(this), this.token];
        const abort = () => attempt.abort();
        signal?.addEventListener("abort", abort);
        try {
          for await (const reply of open(attempt)) {
            signal?.throwIfAborted();
            this.hasAnswered = true;
            retries.reset();
            attempt.hear();
            yield reply;
            attempt.listen();
          }
          return;
        } catch (thrown) {
          signal?.throwIfAborted();
          const error: unknown = attempt.signal.aborted ? attempt.signal.reason : thrown;
          abort();
          await retries.waitOrThrow(
            error instanceof ConnectError ? fromConnect(error) : error,
            token,
          );
        } finally {
          signal?.removeEventListener("abort", abort);
          abort();
        }
      }
    } finally {
      retries.reset();
    }
  }
}
