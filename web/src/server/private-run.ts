import { Encoding, type Frame } from "../generated/life/v1/frame_pb";
import type { SimulateResponse } from "../generated/life/v1/life_service_pb";
import { boardFrom } from "./cells";
import type { Connection } from "./connection";
import { hasAllEdges } from "./info";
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

/** How many boards are kept to start from, besides the first. */
const KEPT_BOARDS = 12;
/** The most time that a new stream makes up for, so that dragging does not slow the run. */
const CATCH_UP_SECONDS = 0.25;

interface Waypoint {
  generation: bigint;
  board: BoardInit;
}

/** A board that only this page sees. The server keeps nothing of it between streams. */
export class PrivateRun extends Run {
  /** Oldest first: the board as given, the server's checkpoints, and boards that were drawn on. */
  private waypoints: [Waypoint, ...Waypoint[]];
  /** The generation to show next, and the one on screen. */
  private wanted = 0n;
  private shown = 0n;
  /** When the clock last moved the board. It is unset after the user has. */
  private advancedAt?: number;

  constructor(
    connection: Connection,
    listener: RunListener,
    board: BoardInit,
    private clock: Clock,
  ) {
    super(connection, listener);
    this.waypoints = [{ generation: 0n, board }];
  }

  async open(): Promise<Outline> {
    const [{ signal }, [first]] = [this, this.waypoints];
    const request = { board: first.board, generations: 0n, view: OUTLINE };
    const outline = await this.retrier.repeat(signal, () =>
      this.connection.life.advance(request, { signal }),
    );
    this.info = outline.info ?? this.info;
    this.wanted = this.shown = first.generation = outline.frame?.generation ?? 0n;
    return outline;
  }

  setClock(change: Partial<Clock>): void {
    this.clock = { ...this.clock, ...change };
    this.advancedAt = undefined;
    this.listener.onClock(this.clock);
    void this.restartStream();
  }

  step(): void {
    this.goTo(this.wanted + 1n);
  }

  stepBack(): void {
    this.goTo(this.wanted - 1n);
  }

  restart(): void {
    this.goTo(0n, this.clock.paused);
  }

  /** Going back forgets what was drawn after that generation. */
  goTo(generation: bigint, paused = true): void {
    const [first, ...later] = this.waypoints;
    this.wanted = generation > first.generation ? generation : first.generation;
    this.waypoints = [first, ...later.filter(({ generation }) => generation <= this.wanted)];
    this.setClock({ paused });
  }

  mark(marks: Mark[]): Promise<void> {
    const redraw = async () => {
      const parts = await this.wholeFrame(
        hasAllEdges(this.info) ? Encoding.BITMAP : Encoding.POINTS,
      );
      this.remember(boardFrom(this.info, parts, marks));
      this.advancedAt = undefined;
    };
    return this.reportFailure(this.holding(redraw));
  }

  bookmark(): () => void {
    const { waypoints, wanted } = this;
    return () => {
      this.waypoints = waypoints;
      this.goTo(wanted);
    };
  }

  protected present(view: ViewInit, signal: AbortSignal): AsyncIterable<SimulateResponse> {
    return this.connection.life.simulate(
      { ...this.request(view), endGeneration: this.wanted },
      { signal },
    );
  }

  protected async follow(view: ViewInit, signal: AbortSignal): Promise<void> {
    this.listener.onClock(this.clock);
    const read = (isEndless: boolean) => this.read(view, signal, isEndless);
    try {
      if (this.clock.paused) await read(false);
      else
        await streamOrPoll(
          this.connection.address,
          signal,
          () => read(true),
          () => read(false),
        );
    } catch (error) {
      signal.throwIfAborted();
      [this.wanted, this.clock] = [this.shown, { ...this.clock, paused: true }];
      this.listener.onClock(this.clock);
      throw error;
    }
  }

  private request(view: ViewInit) {
    const start = this.waypoints.findLast(({ generation }) => generation <= this.wanted);
    return { board: start?.board, view, startGeneration: this.wanted };
  }

  private read(view: ViewInit, signal: AbortSignal, isEndless: boolean): Promise<void> {
    const { generationsPerSecond } = this.clock;
    const stride = Math.ceil(generationsPerSecond / MAX_FRAMES_PER_SECOND);
    const pace = { stride: BigInt(stride), framesPerSecond: generationsPerSecond / stride };
    let checkpoint: Frame[] = [];
    const open = (signal: AbortSignal) => {
      checkpoint = [];
      this.catchUp();
      const endGeneration = isEndless ? undefined : this.wanted;
      const request = { ...this.request(view), ...pace, endGeneration, checkpoints: true };
      return this.connection.life.simulate(request, { signal });
    };
    return this.retrier.follow(signal, open, ({ frames }) => {
      for (const frame of frames) {
        if (frame.checkpoint) {
          checkpoint.push(frame);
          continue;
        }
        if (checkpoint.at(-1)?.more === false) this.remember(boardFrom(this.info, checkpoint));
        checkpoint = [];
        if (frame.generation !== this.wanted) this.advancedAt = undefined;
        if (!this.clock.paused) this.advancedAt ??= performance.now();
        this.wanted = this.shown = frame.generation ?? 0n;
        this.show(frame, view);
      }
    });
  }

  /** Moves on by the generations that have fallen due since the last one. */
  private catchUp(): void {
    if (this.advancedAt === undefined) return;
    const [speed, now] = [this.clock.generationsPerSecond, performance.now()];
    const due = Math.floor(
      Math.min(((now - this.advancedAt) / 1000) * speed, Math.max(1, CATCH_UP_SECONDS * speed)),
    );
    if (due > 0) [this.wanted, this.advancedAt] = [this.wanted + BigInt(due), undefined];
  }

  /** It takes the place of any boards of its generation or later. */
  private remember(board: BoardInit): void {
    const waypoint = { generation: board.generation ?? 0n, board };
    const [first, ...later] = this.waypoints.filter(
      ({ generation }) => generation < waypoint.generation,
    );
    this.waypoints = first ? [first, ...later.slice(1 - KEPT_BOARDS), waypoint] : [waypoint];
  }
}
