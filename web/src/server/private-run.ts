import type { Client, Frame, ViewInput } from "lifestream";
import type { BoardDocument, BoardInit, Clock, TimedStroke } from "../model/document";
import { LAST_GENERATION } from "../model/generation";
import { marksOf, type Stroke } from "../model/marks";
import { OUTLINE, wholeView } from "./cells";
import { Run, type RunListener } from "./run";
import { type Answer, inOnePiece, Steering } from "./steering";

interface Read {
  view: ViewInput;
  generation?: bigint;
  resolve: (frame: Frame) => void;
  reject: (error: unknown) => void;
}

/**
 * A board that only this page sees. The user's actions change the document at once, and `steer`
 * brings the server into line with it. So an outage delays the picture, and loses nothing.
 */
export class PrivateRun extends Run {
  pending: TimedStroke[] = [];
  private isSeekDue = true;
  private isJump = false;
  private shown?: bigint;
  private readonly reads: Read[] = [];
  private isStreaming = false;
  private steering?: Steering;
  private wake?: () => void;

  constructor(
    connection: Client,
    listener: RunListener,
    readonly board: BoardDocument,
  ) {
    super(connection, listener);
    this.signal.addEventListener("abort", () => this.failReads(this.signal.reason));
  }

  get boardId(): string {
    return this.board.start.id;
  }

  get clock(): Clock {
    return this.board.state.clock;
  }

  get canUndo(): boolean {
    return this.board.state.strokes.length > 0;
  }

  async open(): Promise<Frame> {
    const [{ signal, connection }, { start, state }] = [this, this.board];
    const outline = await connection.advance(start.board, {
      generations: 0,
      view: OUTLINE,
      signal,
    });
    [this.info, this.firstGeneration] = [outline.info, outline.generation];
    this.board.goTo(this.reachable(state.generation));
    this.isJump = this.canUndo || state.generation > this.firstGeneration;
    return outline;
  }

  setClock(change: Partial<Clock>): void {
    this.actionCount++;
    this.board.setClock(change);
    this.changed();
  }

  step(count = 1n): void {
    this.board.setClock({ paused: true });
    this.seek(this.board.state.generation + count);
  }

  goTo(generation: bigint, paused = true): void {
    this.board.setClock({ paused });
    this.isJump = true;
    this.seek(generation);
  }

  /** Gives up a long jump. The board stays where it was. */
  cancel(): void {
    // The stream reports whatever is wrong.
    if (this.progress) this.steering?.play.cancel().catch(() => undefined);
  }

  draw(stroke: Stroke): void {
    this.actionCount++;
    this.pending.push(this.board.draw(stroke));
    this.listener.onEdit();
    this.changed();
  }

  /** A stream cannot forget an edit, so a new one starts without it. */
  undo(): void {
    this.actionCount++;
    const undone = this.board.undo();
    this.pending = this.pending.filter(({ id }) => id !== undone);
    this.listener.onEdit();
    this.restartStream();
  }

  read(view: ViewInput, generation?: bigint): Promise<Frame> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      this.reads.push({ view, generation, resolve, reject });
      this.changed();
    });
  }

  async origin(): Promise<BoardInit> {
    const { lastEdited, start } = this.board;
    if (lastEdited === undefined) return start.board;
    return (await this.read(wholeView(this.info), lastEdited)).toBoard();
  }

  protected changeView(): void {
    this.wake?.();
  }

  protected async follow(signal: AbortSignal): Promise<void> {
    const [{ start, edits }, view, inStart] = [
      this.board,
      this.view ?? OUTLINE,
      this.pending.length,
    ];
    [this.isSeekDue, this.isStreaming, this.steering] = [true, true, undefined];
    const play = await this.connection.play(start.board, {
      edits,
      view: inOnePiece(view),
      clock: { paused: true },
      signal,
      onProgress: (reached) => this.showProgress(reached),
    });
    signal.throwIfAborted();
    this.pending.splice(0, inStart);
    const steering = (this.steering = new Steering(play, view));
    const frames = steering.follow((frame) => this.isInStep && this.show(steering, frame));
    await Promise.race([frames, this.steer(steering, signal)]).finally(() => play.close());
  }

  /** A board that has hit a limit pauses at the last generation that was shown. */
  protected override onStreamFailure(error: unknown): void {
    this.isStreaming = false;
    this.listener.onError(error);
    if (this.clock.paused) this.failReads(error);
    else this.setClock({ paused: true });
  }

  private showProgress(reached: bigint): void {
    // A resume is shown as a seek, whose answer then ends the wait.
    if (this.steering?.play.isResuming) {
      this.isSeekDue = true;
      this.wake?.();
    }
    if (this.isSeekDue) this.setBusy(true, { reached, target: this.board.state.generation });
  }

  private get isInStep(): boolean {
    return !this.isSeekDue && this.pending.length === 0;
  }

  private async steer(steering: Steering, signal: AbortSignal): Promise<void> {
    for (; ; signal.throwIfAborted()) {
      const [[stroke], [read], view] = [this.pending, this.reads, this.view ?? OUTLINE];
      this.setBusy(true);
      if (stroke && stroke.generation === steering.pausedAt) await this.sendStrokes(steering, view);
      else if (stroke || this.isSeekDue)
        await this.sendSeek(steering, view, stroke?.generation ?? this.board.state.generation);
      else if (read) await this.sendRead(steering, read);
      else if (steering.view !== view || steering.clock !== this.clock)
        this.take(steering, await steering.run(this.clock, view));
      else {
        this.setBusy(false);
        await new Promise<void>((resolve) => (this.wake = resolve));
      }
    }
  }

  private async sendStrokes(steering: Steering, view: ViewInput): Promise<void> {
    const later = this.pending.findIndex(({ generation }) => generation !== steering.pausedAt);
    const strokes = this.pending.slice(0, later < 0 ? undefined : later);
    const answer = await steering.edit(marksOf(strokes), view);
    this.pending.splice(0, strokes.length);
    this.take(steering, answer);
    if (!answer.refusal) return;
    this.board.remove(strokes.map(({ id }) => id));
    this.restartStream();
  }

  private async sendSeek(steering: Steering, view: ViewInput, target: bigint): Promise<void> {
    const answer = await steering.seek(target, view);
    const reached = steering.pausedAt ?? target;
    const drawnThere = this.pending.filter(({ generation }) => generation === target);
    // A seek that is cancelled or refused ends where it began, which for a new stream is the start.
    const onScreen = reached === target ? target : (this.shown ?? target);
    const result = onScreen === target ? reached : onScreen;
    if (this.board.state.generation === target) {
      this.board.goTo(result);
      this.isSeekDue = result !== reached || this.pending.length > drawnThere.length;
    }
    if (result === reached) this.take(steering, answer, this.isJump && !this.isSeekDue);
    else if (answer.refusal) this.listener.onError(answer.refusal);
    this.isJump &&= this.isSeekDue;
    if (reached === target || drawnThere.length === 0) return;
    this.board.move(
      drawnThere.map(({ id }) => id),
      target,
      onScreen,
    );
    this.restartStream();
  }

  private async sendRead(steering: Steering, read: Read): Promise<void> {
    const { frame, refusal } = await steering.read(read.view, read.generation);
    this.reads.shift();
    this.isSeekDue ||= read.generation !== undefined;
    if (refusal) read.reject(refusal);
    else read.resolve(frame);
  }

  private take(steering: Steering, { frame, refusal }: Answer, hasJumped = false): void {
    if (refusal) this.listener.onError(refusal);
    this.show(steering, frame, hasJumped);
  }

  private show(steering: Steering, frame: Frame, hasJumped = false): void {
    this.shown = frame.generation;
    if (this.isInStep) this.board.goTo(frame.generation);
    this.listener.onFrame(frame, steering.view.zoom ?? 0, hasJumped);
  }

  private seek(generation: bigint): void {
    const target = this.reachable(generation);
    const isElsewhere = target !== this.board.state.generation;
    if (isElsewhere) this.cancel();
    this.actionCount++;
    this.board.goTo(target);
    this.isSeekDue = true;
    // The way back to the old generation may be long, and is of no use now.
    if (isElsewhere && this.steering?.play.isResuming) this.restartStream();
    this.changed();
  }

  private reachable(generation: bigint): bigint {
    if (generation < this.firstGeneration) return this.firstGeneration;
    return generation < LAST_GENERATION ? generation : LAST_GENERATION;
  }

  private changed(): void {
    this.setBusy(true, this.progress);
    if (this.isStreaming) this.wake?.();
    else this.restartStream();
  }

  private failReads(error: unknown): void {
    for (const { reject } of this.reads.splice(0)) reject(error);
  }
}
