import type { BoardInfo, Client, Frame, ViewInput } from "lifestream";
import type { BoardDocument, BoardInit, Clock } from "../model/document";
import type { Stroke } from "../model/marks";
import { withTable } from "../model/tables";
import { rasterOf, wholeView } from "./cells";

export const MAX_FRAMES_PER_SECOND = 30;

export interface Progress {
  reached: bigint;
  target: bigint;
}

export interface RunListener {
  /** `hasJumped` says that the frame does not follow from the last one. */
  onFrame: (frame: Frame, zoom: number, hasJumped?: boolean) => void;
  /** The clock, the session, the strokes that wait, or whether the run is busy. */
  onChange: () => void;
  /** The user has changed cells. */
  onEdit: () => void;
  onError: (error: unknown) => void;
  /** The session is gone for good. `copy` is what the page had of it. */
  onGone: (why: string, copy?: BoardDocument) => void;
}

/** A board that the server runs, and the one stream that shows it. */
export abstract class Run {
  /** Known once it is open. */
  info!: BoardInfo;
  /** The earliest generation that the page can go back to. */
  firstGeneration = 0n;
  /** How many things the user has done to it. */
  actionCount = 0;
  /** The screen does not yet show what was asked for. */
  isBusy = false;
  /** Of a long jump. */
  progress?: Progress;
  protected view?: ViewInput;
  private readonly lifetime = new AbortController();
  private stream?: AbortController;

  constructor(
    protected connection: Client,
    protected readonly listener: RunListener,
  ) {
    // A hidden tab gives its stream back.
    document.addEventListener("visibilitychange", () => this.restartStream(), this.lifetime);
  }

  /** The same for as long as the board is, however it is edited. */
  abstract readonly boardId: string;
  abstract readonly clock: Clock;
  /** Strokes that the server has not confirmed yet. */
  abstract readonly pending: readonly Stroke[];
  abstract readonly canUndo: boolean;

  /** Checks that the server has or accepts the board, and gives its outline. */
  abstract open(): Promise<Frame>;
  abstract setClock(change: Partial<Clock>): void;
  /** Pauses, and advances one generation. */
  abstract step(): void;
  abstract draw(stroke: Stroke): void;
  abstract undo(): void;
  /** The present frame, after all that the user has done so far. */
  abstract read(view: ViewInput): Promise<Frame>;
  /** The earliest board from which this one runs untouched, as far as the page knows. */
  abstract origin(): Promise<BoardInit>;
  protected abstract follow(signal: AbortSignal): Promise<void>;
  protected abstract changeView(): void;

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  /** The whole board as it is now. */
  async snapshot(): Promise<BoardInit> {
    return withTable((await this.read(wholeView(this.info))).toBoard());
  }

  look(view: ViewInput): void {
    // Under B0 the true states would strobe.
    this.view = { ...view, encoding: rasterOf(this.info), relativeToBackground: true };
    if (this.stream) this.changeView();
    else this.restartStream();
  }

  /** Carries on with another server or token. */
  reconnect(connection: Client): void {
    this.connection = connection;
    this.restartStream();
  }

  close(): void {
    this.lifetime.abort();
  }

  protected restartStream(): void {
    this.stream?.abort();
    this.stream = undefined;
    if (!this.view || document.hidden || this.signal.aborted) return;
    const signal = AbortSignal.any([this.signal, (this.stream = new AbortController()).signal]);
    this.setBusy(true);
    this.follow(signal).catch((error) => {
      if (signal.aborted) return;
      this.stream = undefined;
      this.setBusy(false);
      this.onStreamFailure(error);
    });
  }

  protected onStreamFailure(error: unknown): void {
    this.listener.onError(error);
  }

  protected setBusy(isBusy: boolean, progress?: Progress): void {
    [this.isBusy, this.progress] = [isBusy, progress];
    this.listener.onChange();
  }
}
