import type { Frame } from "../generated/life/v1/frame_pb";
import type { BoardDocument, BoardInit, Clock, TimedStroke } from "../model/document";
import { LAST_GENERATION } from "../model/generation";
import { marksOf, type Stroke } from "../model/marks";
import { boardFrom, OUTLINE, type ViewInit, wholeView } from "./cells";
import type { Connection } from "./connection";
import { type Answer, Play } from "./play";
import { type Outline, Run, type RunListener } from "./run";

interface Read {
  view: ViewInit;
  generation?: bigint;
  resolve: (parts: Frame[]) => void;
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
  private play?: Play;
  private wake?: () => void;

  constructor(
    connection: Connection,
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

  async open(): Promise<Outline> {
    const [{ signal, connection }, { start, state }] = [this, this.board];
    const request = { board: start.board, generations: 0n, view: OUTLINE };
    const outline = await connection.retry(
      () => connection.life.advance(request, { signal }),
      signal,
    );
    this.info = outline.info ?? this.info;
    this.firstGeneration = outline.frame?.generation ?? 0n;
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
    if (this.progress) this.play?.cancel();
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

  read(view: ViewInit, generation?: bigint): Promise<Frame[]> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      this.reads.push({ view, generation, resolve, reject });
      this.changed();
    });
  }

  async origin(): Promise<BoardInit> {
    const { lastEdited, start } = this.board;
    if (lastEdited === undefined) return start.board;
    return boardFrom(this.info, await this.read(wholeView(this.info), lastEdited));
  }

  protected changeView(): void {
    this.wake?.();
  }

  protected follow(signal: AbortSignal): Promise<void> {
    return this.connection.retry(async (onHeard) => {
      const attempt = new AbortController();
      const attemptSignal = AbortSignal.any([signal, attempt.signal]);
      const play: Play = new Play(this.connection, attemptSignal, {
        onHeard,
        onFrame: (frame) => this.isInStep && this.show(play, frame),
        onProgress: (reached) =>
          this.isSeekDue && this.setBusy(true, { reached, target: this.board.state.generation }),
      });
      this.play = play;
      try {
        await Promise.race([play.ended, this.steer(play, attemptSignal)]);
      } finally {
        attempt.abort();
      }
    }, signal);
  }

  /** A board that has hit a limit pauses at the last generation that was shown. */
  protected override onStreamFailure(error: unknown): void {
    this.play = undefined;
    this.listener.onError(error);
    if (this.clock.paused) this.failReads(error);
    else this.setClock({ paused: true });
  }

  private get isInStep(): boolean {
    return !this.isSeekDue && this.pending.length === 0;
  }

  private async steer(play: Play, signal: AbortSignal): Promise<void> {
    const inStart = this.pending.length;
    this.isSeekDue = true;
    await play.start(this.board, this.view ?? OUTLINE);
    signal.throwIfAborted();
    this.pending.splice(0, inStart);
    for (; ; signal.throwIfAborted()) {
      const [[stroke], [read], view] = [this.pending, this.reads, this.view ?? OUTLINE];
      this.setBusy(true);
      if (stroke && stroke.generation === play.pausedAt) await this.sendStrokes(play, view);
      else if (stroke || this.isSeekDue)
        await this.sendSeek(play, view, stroke?.generation ?? this.board.state.generation);
      else if (read) await this.sendRead(play, read);
      else if (play.view !== view || play.clock !== this.clock)
        this.take(play, await play.run(this.clock, view));
      else {
        this.setBusy(false);
        await new Promise<void>((resolve) => (this.wake = resolve));
      }
    }
  }

  private async sendStrokes(play: Play, view: ViewInit): Promise<void> {
    const later = this.pending.findIndex(({ generation }) => generation !== play.pausedAt);
    const strokes = this.pending.slice(0, later < 0 ? undefined : later);
    const answer = await play.edit(marksOf(strokes), view);
    this.pending.splice(0, strokes.length);
    this.take(play, answer);
    if (!answer.refusal) return;
    this.board.remove(strokes.map(({ id }) => id));
    this.restartStream();
  }

  private async sendSeek(play: Play, view: ViewInit, target: bigint): Promise<void> {
    const answer = await play.seek(target, view);
    const reached = play.pausedAt ?? target;
    const drawnThere = this.pending.filter(({ generation }) => generation === target);
    // A seek that is cancelled or refused ends where it began, which for a new stream is the start.
    const onScreen = reached === target ? target : (this.shown ?? target);
    const result = onScreen === target ? reached : onScreen;
    if (this.board.state.generation === target) {
      this.board.goTo(result);
      this.isSeekDue = result !== reached || this.pending.length > drawnThere.length;
    }
    if (result === reached) this.take(play, answer, this.isJump && !this.isSeekDue);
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

  private async sendRead(play: Play, read: Read): Promise<void> {
    const { parts, refusal } = await play.read(read.view, read.generation);
    this.reads.shift();
    this.isSeekDue ||= read.generation !== undefined;
    if (refusal) read.reject(refusal);
    else read.resolve(parts);
  }

  private take(play: Play, { parts: [frame], refusal }: Answer, hasJumped = false): void {
    if (refusal) this.listener.onError(refusal);
    if (frame) this.show(play, frame, hasJumped);
  }

  private show(play: Play, frame: Frame, hasJumped = false): void {
    this.shown = frame.generation;
    if (this.isInStep) this.board.goTo(frame.generation ?? 0n);
    this.listener.onFrame(frame, play.view?.zoom ?? 0, hasJumped);
  }

  private seek(generation: bigint): void {
    const target = this.reachable(generation);
    if (target !== this.board.state.generation) this.cancel();
    this.actionCount++;
    this.board.goTo(target);
    this.isSeekDue = true;
    this.changed();
  }

  private reachable(generation: bigint): bigint {
    if (generation < this.firstGeneration) return this.firstGeneration;
    return generation < LAST_GENERATION ? generation : LAST_GENERATION;
  }

  private changed(): void {
    this.setBusy(true, this.progress);
    if (this.play) this.wake?.();
    else this.restartStream();
  }

  private failReads(error: unknown): void {
    for (const { reject } of this.reads.splice(0)) reject(error);
  }
}
