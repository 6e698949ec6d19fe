import {
  type Client,
  Code,
  type Frame,
  hasCode,
  type Session,
  type Sharing,
  type ViewInput,
} from "lifestream";
import type { BoardInit, Clock } from "../model/document";
import { type Stroke } from "../model/marks";
import type { Action } from "../model/queue";
import { OUTLINE, wholeView } from "./cells";
import { explain } from "./errors";
import { MAX_FRAMES_PER_SECOND, Run, type RunListener } from "./run";
import { readSession, SessionActions, type Target } from "./session-actions";
import { SessionCopy } from "./session-copy";

/** A session: a board that the server keeps, and that others may watch and change. */
export class SharedRun extends Run {
  session?: Session;
  /** A viewer cannot run a board of its own, and so has no use for a copy. */
  keepsCopy = false;
  private readonly target: Target;
  private actions?: SessionActions;
  private readonly copy = new SessionCopy(() => this.readNow(wholeView(this.info)));
  /** The ids of the strokes that Undo has not been asked for. */
  private readonly undoable: string[] = [];
  /** The sessions in replies and in the stream can arrive out of order, so the stream's win. */
  private isWatching = false;
  private isLost = false;

  /** With a `start` the session is created; without, it is joined. */
  constructor(
    connection: Client,
    listener: RunListener,
    readonly name: string,
    private readonly start?: { board: BoardInit; sharing: Sharing } & Clock,
  ) {
    super(connection, listener);
    this.target = { sessionId: name, expectedUid: "" };
  }

  get boardId(): string {
    return this.target.expectedUid;
  }

  /** With the settings that are on their way. */
  get clock(): Clock {
    const { paused = true, generationsPerSecond = 1 } = this.session ?? {};
    return (this.actions?.queue.actions ?? []).reduce<Clock>(
      (clock, action) => (action.kind === "update" ? { ...clock, ...action.change } : clock),
      { paused, generationsPerSecond },
    );
  }

  get pending(): Stroke[] {
    return this.actions?.queue.strokes ?? [];
  }

  get canUndo(): boolean {
    return this.undoable.length > 0;
  }

  async open(): Promise<Frame> {
    const { connection, signal, start, target } = this;
    const handle = connection.session(this.name);
    if (start) {
      const { board, ...settings } = start;
      await handle.create(board, { ...settings, signal });
    }
    const outline = await handle.frame(OUTLINE, { signal });
    [this.session, this.info, target.expectedUid] = [handle.state, outline.info, handle.uid];
    this.actions = SessionActions.for(connection, target, {
      onReply: (session, strokes) => {
        if (strokes.length > 0) this.copy.add(strokes, session);
        else if (!this.isWatching || this.actions?.queue.actions[0]?.kind === "update")
          this.take(session);
      },
      onFailure: (error, action) => this.fail(error, action),
    });
    this.actions.queue.addEventListener("change", this.listener.onChange, { signal });
    return outline;
  }

  setClock(change: Partial<Clock>): void {
    this.act({ kind: "update", change });
  }

  share(sharing: Sharing): void {
    this.act({ kind: "update", change: { sharing } });
  }

  step(): void {
    this.setClock({ paused: true });
    this.act({ kind: "step" });
  }

  draw(stroke: Stroke): void {
    if (this.undoable.at(-1) !== stroke.id) this.undoable.push(stroke.id);
    this.edit({ kind: "draw", strokes: [stroke] });
  }

  clear(): void {
    this.edit({ kind: "clear" });
  }

  undo(): void {
    this.undoable.pop();
    this.edit({ kind: "undo" });
  }

  async read(view: ViewInput): Promise<Frame> {
    await this.actions?.queue.drained;
    return this.readNow(view);
  }

  origin(): Promise<BoardInit> {
    return this.snapshot();
  }

  /** A watch's view is fixed. If each move of a drag began a new one, a slow one would show nothing. */
  protected changeView(): void {
    if (!this.isBusy) this.restartStream();
  }

  protected async follow(signal: AbortSignal): Promise<void> {
    const { view } = this;
    this.isWatching = false;
    const frames = this.connection.session(this.name, this.boardId).watch({
      view,
      signal,
      maxFramesPerSecond: MAX_FRAMES_PER_SECOND,
      onRetry: () => (this.isWatching = false),
      onSession: (session) => {
        this.isWatching = true;
        this.take(session);
      },
    });
    for await (const frame of frames) this.show(frame, view);
    this.lose("was deleted");
  }

  protected override onStreamFailure(error: unknown): void {
    this.isWatching = false;
    this.fail(error);
  }

  private readNow(view: ViewInput): Promise<Frame> {
    return readSession(this.connection, this.target, view, { signal: this.signal });
  }

  private act(action: Action): void {
    this.actionCount++;
    this.actions?.queue.push(action);
  }

  private edit(action: Action): void {
    this.act(action);
    this.listener.onEdit();
  }

  private show(frame: Frame, view?: ViewInput): void {
    if (this.keepsCopy) this.copy.see(frame, view?.zoom ?? 0);
    this.listener.onFrame(frame, view?.zoom ?? 0);
    if (view !== this.view) this.restartStream();
    else if (this.isBusy) this.setBusy(false);
  }

  private take(session: Session): void {
    if (this.signal.aborted) return;
    if (session.error && !this.session?.error)
      this.listener.onError(new Error("The session has paused at a limit of this server."));
    this.session = session;
    this.listener.onChange();
  }

  private fail(error: unknown, action?: Action): void {
    if (action?.kind === "undo") this.undoable.length = 0;
    if (hasCode(error, Code.NotFound)) this.lose("was deleted, or is no longer shared");
    if (this.isLost) return;
    const loss = action?.kind === "draw" ? `A stroke did not land in ${this.name}. ` : "";
    this.listener.onError(new Error(loss + explain(error)));
  }

  private lose(how: string): void {
    if (this.signal.aborted) return;
    const copy = this.copy.toDocument(this.clock, this.pending);
    this.isLost = true;
    this.close();
    this.listener.onGone(`The session ${this.name} ${how}.`, copy);
  }
}
