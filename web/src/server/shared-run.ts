import type { MessageInitShape } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import type {
  EditSessionRequestSchema,
  Session,
  WatchSessionResponse,
} from "../generated/life/v1/session_service_pb";
import { Sharing } from "../generated/life/v1/session_service_pb";
import { pointsOf } from "./cells";
import { type Connection, newRequestId } from "./connection";
import {
  type BoardInit,
  type Clock,
  type Mark,
  MAX_FRAMES_PER_SECOND,
  OUTLINE,
  type Outline,
  Run,
  type RunListener,
  type ViewInit,
} from "./run";
import { streamOrPoll } from "./slots";

type Edit = Pick<
  MessageInitShape<typeof EditSessionRequestSchema>,
  "clearAll" | "clearCells" | "setCells"
>;
type Change = (sessions: Connection["sessions"]) => Promise<{ session?: Session }>;

/** A session: a board that the server keeps, and that others may watch and change. */
export class SharedRun extends Run {
  session?: Session;
  /** The uid keeps us out of a later session that takes the same name. */
  private readonly target: { sessionId: string; expectedUid?: string };
  private changes = Promise.resolve();
  /** Settings that are on their way, which the controls show meanwhile. */
  private readonly unconfirmed: Partial<Clock>[] = [];

  /** With a `start` the session is created; without, it is joined. */
  constructor(
    connection: Connection,
    listener: RunListener,
    readonly name: string,
    private readonly start?: { board: BoardInit } & Clock,
  ) {
    super(connection, listener);
    this.target = { sessionId: name };
  }

  async open(): Promise<Outline> {
    if (this.start) {
      const request = {
        ...this.target,
        ...this.start,
        sharing: Sharing.DRAW,
        requestId: newRequestId(),
      };
      await this.retrier.repeat(this.signal, () => this.connection.sessions.createSession(request));
    }
    const { session, frame } = await this.get(OUTLINE, this.signal);
    [this.session, this.target.expectedUid, this.info] = [
      session,
      session?.uid,
      session?.info ?? this.info,
    ];
    return { info: this.info, frame };
  }

  setClock(change: Partial<Clock>): void {
    this.unconfirmed.push(change);
    this.showClock();
    void this.enqueue((sessions) => sessions.updateSession({ ...this.target, ...change })).then(
      () => {
        this.unconfirmed.shift();
        this.showClock();
      },
    );
  }

  share(sharing: Sharing): void {
    void this.enqueue((sessions) => sessions.updateSession({ ...this.target, sharing }));
  }

  step(): void {
    this.setClock({ paused: true });
    const request = { ...this.target, requestId: newRequestId() };
    void this.enqueue((sessions) => sessions.stepSession(request));
  }

  mark(marks: Mark[]): Promise<void> {
    return this.edit({ setCells: pointsOf(marks, true), clearCells: pointsOf(marks, false) });
  }

  edit(edit: Edit): Promise<void> {
    // Every attempt bears the same id, so the edit lands once even if a reply is lost.
    const request = {
      ...this.target,
      ...edit,
      relativeToBackground: true,
      requestId: newRequestId(),
    };
    return this.enqueue((sessions) => sessions.editSession(request));
  }

  /** A session's history only goes forward. */
  bookmark(): undefined {
    return undefined;
  }

  protected present(view: ViewInit, signal: AbortSignal): AsyncIterable<WatchSessionResponse> {
    // A display wants the present, so it rejoins at the newest frame and lets the server skip.
    const request = { ...this.target, view, maxFramesPerSecond: MAX_FRAMES_PER_SECOND };
    return this.connection.sessions.watchSession(request, { signal });
  }

  protected async follow(view: ViewInit, signal: AbortSignal): Promise<void> {
    const stream = () =>
      this.retrier.follow(
        signal,
        (signal) => this.present(view, signal),
        ({ session, frames, end }) => {
          this.take(session);
          for (const frame of frames) this.show(frame, view);
          if (end) this.lose("was deleted");
        },
      );
    const poll = async () => {
      const { session, frame } = await this.get(view, signal);
      this.take(session);
      if (frame) this.show(frame, view);
    };
    try {
      await streamOrPoll(this.connection.address, signal, stream, poll);
    } catch (error) {
      if (ConnectError.from(error).code !== Code.NotFound) throw error;
      this.lose("was deleted, or is no longer shared");
    }
  }

  private lose(how: string): void {
    this.close();
    this.listener.onGone(`The session ${this.name} ${how}.`);
  }

  private take(session?: Session): void {
    if (!session) return;
    if (session.error ?? this.session?.error) this.listener.onError(session.error?.message);
    this.session = session;
    this.listener.onSession(session);
    this.showClock();
  }

  private showClock(): void {
    if (!this.session || this.signal.aborted) return;
    const { paused, generationsPerSecond } = this.session;
    const clock: Clock = { paused, generationsPerSecond };
    this.listener.onClock(
      this.unconfirmed.reduce<Clock>((clock, change) => ({ ...clock, ...change }), clock),
    );
  }

  private get(view: ViewInit, signal: AbortSignal) {
    return this.retrier.repeat(signal, () =>
      this.connection.sessions.getSession({ ...this.target, view }, { signal }),
    );
  }

  /** One at a time, so that changes land in the order in which they were made. They wait out an outage. */
  private enqueue(change: Change): Promise<void> {
    const send = async () => {
      this.take(
        (await this.retrier.repeat(this.signal, () => change(this.connection.sessions))).session,
      );
    };
    this.changes = this.changes.then(() => this.reportFailure(send()));
    return this.changes;
  }
}
