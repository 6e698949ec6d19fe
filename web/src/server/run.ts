import { create, type MessageInitShape } from "@bufbuild/protobuf";
import type { BoardSchema } from "../generated/life/v1/board_pb";
import {
  type BoardInfo,
  BoardInfoSchema,
  Encoding,
  type Frame,
  type ViewSchema,
} from "../generated/life/v1/frame_pb";
import type { Session } from "../generated/life/v1/session_service_pb";
import { boardFrom } from "./cells";
import type { Connection } from "./connection";
import { hasAllEdges } from "./info";
import { type OnConnection, Retrier } from "./retry";

export type BoardInit = MessageInitShape<typeof BoardSchema>;
export type ViewInit = MessageInitShape<typeof ViewSchema>;

export const MAX_FRAMES_PER_SECOND = 30;
/** Enough to aim the camera before asking for any cells. */
export const OUTLINE: ViewInit = { encoding: Encoding.NONE, bounds: true };
export interface Mark {
  x: number;
  y: number;
  isAlive: boolean;
}

export interface Clock {
  paused: boolean;
  generationsPerSecond: number;
}

export interface Outline {
  info?: BoardInfo;
  frame?: Frame;
}

export interface RunListener {
  onFrame: (frame: Frame, zoom: number) => void;
  onClock: (clock: Clock) => void;
  onSession: (session: Session) => void;
  /** Whether the frame that was asked for has yet to come. */
  onWaiting: (isWaiting: boolean) => void;
  onConnection: OnConnection;
  /** With no error, the last one no longer holds. */
  onError: (error?: unknown) => void;
  /** The board is gone for good. */
  onGone: (why: string) => void;
}

/** A board on the server, and the one stream that shows it. */
export abstract class Run {
  info: BoardInfo = create(BoardInfoSchema);
  protected readonly retrier: Retrier;
  private readonly lifetime = new AbortController();
  private stream?: AbortController;
  /** Resolves when the last stream has let go of its connection. */
  private following = Promise.resolve();
  private view?: ViewInit;
  /** Set while the stream has shown nothing yet. */
  private onFirstFrame?: () => void;
  private isViewStale = false;
  private holds = 0;

  constructor(
    protected connection: Connection,
    protected readonly listener: RunListener,
  ) {
    this.retrier = new Retrier(listener.onConnection);
    // A hidden tab gives its connection back.
    document.addEventListener("visibilitychange", () => void this.restartStream(), {
      signal: this.signal,
    });
  }

  /** Checks that the server has or accepts the board. */
  abstract open(): Promise<Outline>;
  abstract setClock(change: Partial<Clock>): void;
  /** Pauses, and advances one generation. */
  abstract step(): void;
  /** Changes cells of the present generation. */
  abstract mark(marks: Mark[]): Promise<void>;
  /** A way back to the board as it is now, if there can be one. */
  abstract bookmark(): (() => void) | undefined;
  protected abstract follow(view: ViewInit, signal: AbortSignal): Promise<void>;
  /** A stream that starts with the present frame. */
  protected abstract present(
    view: ViewInit,
    signal: AbortSignal,
  ): AsyncIterable<{ frames: Frame[] }>;

  /** The present frame in all its parts. */
  wholeFrame(encoding: Encoding): Promise<Frame[]> {
    return this.retrier.repeat(this.signal, async () => {
      const [parts, done] = [[] as Frame[], new AbortController()];
      try {
        const signal = AbortSignal.any([this.signal, done.signal]);
        const view = { encoding, allowParts: true, relativeToBackground: true };
        for await (const { frames } of this.present(view, signal)) {
          parts.push(...frames);
          if (parts.at(-1)?.more === false) break;
        }
      } finally {
        done.abort();
      }
      return parts;
    });
  }

  /** The whole board as it is now. Macrocell text stays small however far the plane has spread. */
  async snapshot(): Promise<BoardInit> {
    return boardFrom(
      this.info,
      await this.wholeFrame(hasAllEdges(this.info) ? Encoding.BITMAP : Encoding.MACROCELL),
    );
  }

  look(view: ViewInit): void {
    // Under B0 the true states would strobe.
    this.view = { ...view, relativeToBackground: true };
    // If each move of a drag started a new stream, a slow one would never show anything.
    if (this.onFirstFrame) this.isViewStale = true;
    else void this.restartStream();
  }

  /** Stops the stream until `work` is done, and then waits for the next frame. */
  async holding(work: () => Promise<Connection | void>): Promise<void> {
    this.holds++;
    void this.restartStream();
    try {
      this.connection = (await work()) ?? this.connection;
    } finally {
      this.holds--;
      await this.restartStream();
    }
  }

  close(): void {
    this.lifetime.abort();
  }

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  protected show(frame: Frame, view: ViewInit): void {
    this.listener.onFrame(frame, view.zoom ?? 0);
    this.stopWaiting();
    if (this.isViewStale) void this.restartStream();
  }

  /** A stream's request is fixed, so any change to it takes a new one. Resolves at its first frame. */
  protected restartStream(): Promise<void> {
    this.stream?.abort();
    this.stopWaiting();
    const { view } = this;
    if (!view || this.holds > 0 || document.hidden || this.signal.aborted) return Promise.resolve();
    const stream = (this.stream = new AbortController());
    const signal = AbortSignal.any([this.signal, stream.signal]);
    this.isViewStale = false;
    this.listener.onWaiting(true);
    this.following = this.following.then(async () => {
      if (!signal.aborted) await this.reportFailure(this.follow(view, signal), signal);
      if (this.stream === stream) this.stopWaiting();
    });
    return new Promise((resolve) => (this.onFirstFrame = resolve));
  }

  private stopWaiting(): void {
    if (this.onFirstFrame && !this.signal.aborted) this.listener.onWaiting(false);
    this.onFirstFrame?.();
    this.onFirstFrame = undefined;
  }

  protected async reportFailure(work: Promise<unknown>, signal = this.signal): Promise<void> {
    try {
      await work;
    } catch (error) {
      if (!signal.aborted) this.listener.onError(error);
    }
  }
}
