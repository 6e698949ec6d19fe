import type { MessageInitShape } from "@bufbuild/protobuf";
import type { EditSessionRequestSchema, Session } from "../generated/life/v1/session_service_pb";
import { type Connection, newRequestId } from "./connection";
import {
  type BoardInit,
  type Clock,
  MAX_FRAMES_PER_SECOND,
  OUTLINE,
  Run,
  type RunListener,
  type ViewInit,
  WHOLE_BOARD,
} from "./run";

export type Edit = Pick<
  MessageInitShape<typeof EditSessionRequestSchema>,
  "clearAll" | "clearCells" | "setCells"
>;

/** A session: a board that the server keeps, and that anyone may watch and change. */
export class SharedRun extends Run {
  /** The uid keeps us out of a later session that takes the same name. */
  private readonly target: { sessionId: string; expectedUid?: string };
  private changes = Promise.resolve();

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

  async open() {
    if (this.start) {
      const request = { ...this.target, ...this.start, requestId: newRequestId() };
      await this.change((sessions) => sessions.createSession(request));
    }
    const { session, frame } = await this.get(OUTLINE);
    this.target.expectedUid = session?.uid;
    return { info: session?.info, frame };
  }

  setClock(change: Partial<Clock>): void {
    void this.enqueue((sessions) => sessions.updateSession({ ...this.target, ...change }));
  }

  step(): void {
    this.setClock({ paused: true });
    const request = { ...this.target, requestId: newRequestId() };
    void this.enqueue((sessions) => sessions.stepSession(request));
  }

  edit(edit: Edit): Promise<void> {
    // Every attempt bears the same id, so the edit lands once even if a reply is lost.
    const request = { ...this.target, ...edit, requestId: newRequestId() };
    return this.enqueue((sessions) => sessions.editSession(request));
  }

  async snapshot(): Promise<BoardInit> {
    const { frame } = await this.get(WHOLE_BOARD);
    return { cells: frame?.cells };
  }

  protected follow(view: ViewInit, signal: AbortSignal): Promise<void> {
    // A display wants the present, so it rejoins at the newest frame and lets the server skip.
    const request = { ...this.target, view, maxFramesPerSecond: MAX_FRAMES_PER_SECOND };
    return this.retrier.follow(
      signal,
      (signal) => this.connection.sessions.watchSession(request, { signal }),
      ({ session, frames, end }) => {
        if (session) this.showState(session);
        for (const frame of frames) this.listener.onFrame(frame, view.zoom ?? 0);
        if (end) this.listener.onError(`The session ${this.name} was deleted.`);
      },
    );
  }

  private showState({ paused, generationsPerSecond, error }: Session): void {
    this.listener.onClock({ paused, generationsPerSecond });
    if (error) this.listener.onError(error.message);
  }

  private get(view: ViewInit) {
    const { signal, target } = this;
    return this.retrier.read(signal, () =>
      this.connection.sessions.getSession({ ...target, view }, { signal }),
    );
  }

  private change(call: (sessions: Connection["sessions"]) => Promise<unknown>) {
    return this.retrier.change(this.signal, () => call(this.connection.sessions));
  }

  /** One at a time, so that changes land in the order in which they were made. */
  private enqueue(call: (sessions: Connection["sessions"]) => Promise<unknown>): Promise<void> {
    this.changes = this.changes.then(() => this.reportFailure(this.change(call)));
    return this.changes;
  }
}
