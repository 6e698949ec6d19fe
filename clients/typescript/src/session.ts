import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { Code } from "@connectrpc/connect";
import type { Attempt } from "./attempt.js";
import type { CallOptions, Connection } from "./connection.js";
import { Decoder } from "./decoder.js";
import { hasCode, type LifestreamError } from "./errors.js";
import { Frame } from "./frame.js";
import * as proto from "./generated/life/v1/session_service_pb.js";
import {
  type BoardInput,
  boardOf,
  build,
  hidesStates,
  type Input,
  newId,
  streamViewOf,
  type ViewInput,
  viewOf,
} from "./input.js";
import { FRAMES_PER_MESSAGE } from "./simulate.js";

type Options<Request> = CallOptions & Omit<Input<Request>, "sessionId" | "expectedUid" | "board">;

export interface WatchOptions extends Options<proto.WatchSessionRequest> {
  /** The session's state: at the start, after a break, and on each change of settings. */
  onSession?: (session: proto.Session) => void;
}

/** A session by name. Once it knows the uid, it never takes a later one of that name for it. */
export class SessionHandle {
  /** As of the last reply. */
  state?: proto.Session;

  constructor(
    private readonly connection: Connection,
    readonly id: string,
    public uid = "",
  ) {}

  async create(
    board: BoardInput,
    options: Options<proto.CreateSessionRequest> = {},
  ): Promise<proto.Session> {
    const fields = { ...withRequestId(options), board: boardOf(board) };
    return this.keep(
      await this.call(proto.CreateSessionRequestSchema, this.stub.createSession, fields),
    );
  }

  /** Makes it from what `export` gave, whichever session that was. */
  async import(
    { session, cells }: proto.ExportSessionResponse,
    { signal, onRetry, replace }: CallOptions & { replace?: boolean } = {},
  ): Promise<proto.Session> {
    const request = { session: session && { ...session, sessionId: this.id }, cells, replace };
    const send = (call: object) => this.stub.importSession(request, call);
    return this.keep(await this.connection.retry(send, { signal, onRetry }));
  }

  async get(options: CallOptions = {}): Promise<proto.Session> {
    return this.keep(await this.call(proto.GetSessionRequestSchema, this.stub.getSession, options));
  }

  /** The newest frame. It must fit one message; `watch` can send larger ones. */
  async frame(view?: ViewInput, options: CallOptions = {}): Promise<Frame> {
    const fields = { ...options, view: viewOf(view, this.state?.info) };
    const reply = await this.call(proto.GetSessionRequestSchema, this.stub.getSession, fields);
    const info = this.keep(reply).info!;
    if (hidesStates(view, info)) return this.frame(viewOf(view, info), options);
    return new Frame(reply.frame!, info);
  }

  async update(options: Options<proto.UpdateSessionRequest>): Promise<proto.Session> {
    return this.keep(
      await this.call(proto.UpdateSessionRequestSchema, this.stub.updateSession, options),
    );
  }

  async step(
    generations: number | bigint = 1,
    options: Omit<Options<proto.StepSessionRequest>, "generations"> = {},
  ): Promise<proto.Session> {
    const fields = { ...withRequestId(options), generations };
    return this.keep(
      await this.call(proto.StepSessionRequestSchema, this.stub.stepSession, fields),
    );
  }

  async edit(options: Options<proto.EditSessionRequest>): Promise<proto.Session> {
    const fields = withRequestId(options);
    return this.keep(
      await this.call(proto.EditSessionRequestSchema, this.stub.editSession, fields),
    );
  }

  export(options: CallOptions = {}): Promise<proto.ExportSessionResponse> {
    return this.call(proto.ExportSessionRequestSchema, this.stub.exportSession, options);
  }

  async delete(options: CallOptions = {}): Promise<void> {
    // Without the uid, a repeat could delete a later session of this name.
    if (!this.uid) await this.get(options).catch(ignoreDamage);
    let isRepeat = false;
    const onRetry = (error: LifestreamError) => {
      isRepeat = true;
      options.onRetry?.(error);
    };
    try {
      await this.call(proto.DeleteSessionRequestSchema, this.stub.deleteSession, {
        ...options,
        onRetry,
      });
    } catch (error) {
      if (!isRepeat || !hasCode(error, Code.NotFound)) throw error;
    }
  }

  /** Yields frames until the session is deleted. */
  async *watch(options: WatchOptions = {}): AsyncGenerator<Frame, void> {
    const { signal, onRetry, onSession, ...fields } = options;
    const request = build(proto.WatchSessionRequestSchema, {
      // A display wants each frame at once.
      maxFramesPerMessage: fields.maxFramesPerSecond ? 1 : FRAMES_PER_MESSAGE,
      ...fields,
      sessionId: this.id,
      view: streamViewOf(fields.view, this.state?.info),
    });
    let last: Frame | undefined;
    let decoder!: Decoder;
    const open = (attempt: Attempt) => {
      decoder = new Decoder();
      const rest = { ...request, expectedUid: this.uid };
      if (last) {
        // A display wants the present, so it rejoins at the newest frame.
        const from = request.maxFramesPerSecond > 0 ? undefined : last;
        [rest.startGeneration, rest.startRevision] = [from?.generation, from?.revision ?? 0n];
      }
      return this.connection.stream(proto.SessionService.method.watchSession, rest, attempt);
    };
    for await (const reply of this.connection.resume(open, { signal, onRetry })) {
      if (reply.session) {
        decoder.info = this.keep(reply).info!;
        if (hidesStates(fields.view, decoder.info)) break;
        onSession?.(reply.session);
      }
      for (const part of reply.frames) {
        signal?.throwIfAborted();
        const frame = decoder.take(part, request.view);
        if (!frame || (frame.generation === last?.generation && frame.revision === last.revision))
          continue;
        yield (last = frame);
      }
      if (reply.end) return;
    }
    if (hidesStates(fields.view, decoder.info))
      yield* this.watch({ ...options, view: viewOf(fields.view, decoder.info) });
  }

  private get stub(): Connection["stubs"]["sessions"] {
    return this.connection.stubs.sessions;
  }

  private async call<Schema extends DescMessage, Reply>(
    schema: Schema,
    send: (request: MessageShape<Schema>, call: object) => Promise<Reply>,
    { signal, onRetry, ...fields }: CallOptions,
  ): Promise<Reply> {
    const expectedUid = "expectedUid" in schema.field ? this.uid : undefined;
    const request = build(schema, { ...fields, sessionId: this.id, expectedUid });
    return this.connection.retry((call) => send(request, call), { signal, onRetry });
  }

  private keep({ session }: { session?: proto.Session }): proto.Session {
    [this.state, this.uid] = [session, session!.uid];
    return session!;
  }
}

/** With it, a change lands once however often it is sent. */
function withRequestId<T extends { requestId?: string }>(options: T): T {
  return { ...options, requestId: options.requestId || newId() };
}

/** A damaged session cannot be read, but it can be deleted. */
function ignoreDamage(error: unknown): void {
  if (!hasCode(error, Code.DataLoss)) throw error;
}
