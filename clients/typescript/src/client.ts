import { urlOf } from "./address.js";
import { type Batch, batch, type BatchOptions, type Boards } from "./batch.js";
import { type CallOptions, Connection, type ConnectOptions } from "./connection.js";
import { invalid } from "./errors.js";
import { Frame } from "./frame.js";
import type { Fate } from "./generated/life/v1/fate_pb.js";
import * as proto from "./generated/life/v1/life_service_pb.js";
import type { Session } from "./generated/life/v1/session_service_pb.js";
import { type BoardInput, boardOf, build, hidesStates, type Input, viewOf } from "./input.js";
import { Play, type PlayOptions } from "./play.js";
import { type Census, search, type SearchOptions } from "./search.js";
import { SessionHandle } from "./session.js";
import { simulate, type SimulateOptions } from "./simulate.js";

type Options<Request> = CallOptions & Omit<Input<Request>, "board">;

/** The calls of one server. Each carries on through a break. */
export class Client extends Connection {
  /** Yields each frame once, in order. Leaving the loop ends the call. */
  simulate(board: BoardInput, options?: SimulateOptions): AsyncGenerator<Frame, void> {
    return simulate(this, board, options);
  }

  /** The board some generations on. The frame must fit one message; `simulate` can send larger ones. */
  async advance(
    board: BoardInput,
    { signal, onRetry, ...fields }: Options<proto.AdvanceRequest> = {},
  ): Promise<Frame> {
    const view = viewOf(fields.view);
    const request = build(proto.AdvanceRequestSchema, { ...fields, board: boardOf(board), view });
    const reply = await this.retry((call) => this.stubs.life.advance(request, call), {
      signal,
      onRetry,
    });
    if (hidesStates(fields.view, reply.info!)) {
      const view = viewOf(fields.view, reply.info);
      return this.advance(board, { signal, onRetry, ...fields, view });
    }
    return new Frame(reply.frame!, reply.info!, request.board?.ruleFile);
  }

  /** Steps many finite boards of one shape. */
  batch(boards: Boards, options?: BatchOptions): Promise<Batch> {
    return batch(this, boards, options);
  }

  /** Starts a board that you steer. Close it when you are done. */
  play(board: BoardInput, options?: PlayOptions): Promise<Play> {
    return Play.start(this, board, options);
  }

  /** How the board ends. */
  async analyze(
    board: BoardInput,
    { signal, onRetry, ...fields }: Options<proto.AnalyzeRequest> = {},
  ): Promise<Fate> {
    const request = build(proto.AnalyzeRequestSchema, { ...fields, board: boardOf(board) });
    const reply = await this.retry((call) => this.stubs.life.analyze(request, call), {
      signal,
      onRetry,
    });
    return reply.fate!;
  }

  /** How the board ends, and the objects that it leaves or makes. */
  async identify(
    board: BoardInput,
    { signal, onRetry, ...fields }: Options<proto.IdentifyRequest> = {},
  ): Promise<proto.IdentifyResponse> {
    const request = build(proto.IdentifyRequestSchema, { ...fields, board: boardOf(board) });
    return this.retry((call) => this.stubs.life.identify(request, call), { signal, onRetry });
  }

  /** Counts what soups leave. Without a `count`, it goes on until its signal is aborted. */
  search(options: SearchOptions = {}): Promise<Census> {
    return search(this, options);
  }

  /** Names a session, which need not exist yet. */
  session(id: string, uid?: string): SessionHandle {
    return new SessionHandle(this, id, uid);
  }

  /** Those that the caller may watch, in order of id. */
  async *sessions(options?: CallOptions): AsyncGenerator<Session, void> {
    let pageToken = "";
    do {
      const page = await this.retry(
        (call) => this.stubs.sessions.listSessions({ pageToken }, call),
        options,
      );
      yield* page.sessions;
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  info(options?: CallOptions): Promise<proto.GetServerInfoResponse> {
    return this.retry((call) => this.stubs.life.getServerInfo({}, call), options);
  }
}

/** In Node, the defaults come from the same environment variables as the command line's. */
export function connect(address?: string, options: ConnectOptions = {}): Client {
  const { env = {} } = (globalThis as { process?: { env?: Record<string, string> } }).process ?? {};
  const {
    token = env.LIFESTREAM_TOKEN ?? "",
    allowPlaintext = /^(1|y|yes|t|true|on)$/i.test(env.LIFESTREAM_ALLOW_PLAINTEXT ?? ""),
  } = options;
  if (/[^ -~]/.test(token)) throw invalid("token", "it has a line break or is not ASCII");
  const url = urlOf(address ?? (env.LIFESTREAM_SERVER || "127.0.0.1:50051"));
  return new Client(url, { ...options, token, allowPlaintext });
}
