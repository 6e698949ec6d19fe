import type { MessageInitShape } from "@bufbuild/protobuf";
import type { BoardSchema } from "../generated/life/v1/board_pb";
import {
  type BoardInfo,
  Encoding,
  type Frame,
  type ViewSchema,
} from "../generated/life/v1/frame_pb";
import type { Connection } from "./connection";
import { type OnConnection, Retrier } from "./retry";

export type BoardInit = MessageInitShape<typeof BoardSchema>;
export type ViewInit = MessageInitShape<typeof ViewSchema>;

export const MAX_FRAMES_PER_SECOND = 30;
/** Enough to aim the camera before asking for any cells. */
export const OUTLINE: ViewInit = { encoding: Encoding.NONE, bounds: true };
/** Macrocell text restores a board by itself, and stays small. */
export const WHOLE_BOARD: ViewInit = { encoding: Encoding.MACROCELL };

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
  onConnection: OnConnection;
  onError: (error: unknown) => void;
}

/** A board on the server, and the one stream that shows it. */
export abstract class Run {
  protected readonly retrier: Retrier;
  private readonly lifetime = new AbortController();
  private stream?: AbortController;
  private view?: ViewInit;

  constructor(
    protected connection: Connection,
    protected readonly listener: RunListener,
  ) {
    this.retrier = new Retrier(listener.onConnection);
  }

  /** Checks that the server has or accepts the board. */
  abstract open(): Promise<Outline>;
  abstract setClock(change: Partial<Clock>): void;
  /** Pauses, and advances one generation. */
  abstract step(): void;
  /** The whole board as it is now. */
  abstract snapshot(): Promise<BoardInit>;
  protected abstract follow(view: ViewInit, signal: AbortSignal): Promise<void>;

  look(view: ViewInit): void {
    this.view = view;
    this.restartStream();
  }

  reconnect(connection: Connection): void {
    this.connection = connection;
    this.restartStream();
  }

  close(): void {
    this.lifetime.abort();
  }

  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  /** A stream's request is fixed, so any change to it takes a new stream. */
  protected restartStream(): void {
    this.stream?.abort();
    if (!this.view) return;
    this.stream = new AbortController();
    const signal = AbortSignal.any([this.signal, this.stream.signal]);
    void this.reportFailure(this.follow(this.view, signal), signal);
  }

  protected async reportFailure(work: Promise<unknown>, signal = this.signal): Promise<void> {
    try {
      await work;
    } catch (error) {
      if (!signal.aborted) this.listener.onError(error);
    }
  }
}
