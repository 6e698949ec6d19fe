import { Code, ConnectError } from "@connectrpc/connect";
import type { Connection } from "./connection";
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

/** Each new stream computes from the board that we send, so that board is kept this fresh. */
const MAX_REPLAYED_GENERATIONS = 2000n;

/** A board that only this page sees. The server keeps nothing of it between streams. */
export class PrivateRun extends Run {
  private boardGeneration = 0n;
  private generation = 0n;

  constructor(
    connection: Connection,
    listener: RunListener,
    private board: BoardInit,
    private clock: Clock,
  ) {
    super(connection, listener);
  }

  async open() {
    const outline = await this.advance(0n, OUTLINE, this.signal);
    this.generation = this.boardGeneration = outline.frame?.generation ?? 0n;
    this.listener.onClock(this.clock);
    return outline;
  }

  setClock(change: Partial<Clock>): void {
    this.clock = { ...this.clock, ...change };
    this.listener.onClock(this.clock);
    this.restartStream();
  }

  step(): void {
    this.generation++;
    this.setClock({ paused: true });
  }

  async snapshot(signal = this.signal): Promise<BoardInit> {
    const { frame } = await this.advance(
      this.generation - this.boardGeneration,
      WHOLE_BOARD,
      signal,
    );
    return { cells: frame?.cells, generation: frame?.generation };
  }

  protected async follow(view: ViewInit, signal: AbortSignal): Promise<void> {
    await this.refreshBoard(signal);
    const { paused, generationsPerSecond } = this.clock;
    const stride = Math.ceil(generationsPerSecond / MAX_FRAMES_PER_SECOND);
    const request = () => ({
      board: this.board,
      view,
      startGeneration: this.generation,
      endGeneration: paused ? this.generation : undefined,
      stride: BigInt(stride),
      framesPerSecond: generationsPerSecond / stride,
    });
    await this.retrier.follow(
      signal,
      (signal) => this.connection.life.simulate(request(), { signal }),
      ({ frames }) => {
        for (const frame of frames) {
          this.generation = frame.generation ?? 0n;
          this.listener.onFrame(frame, view.zoom ?? 0);
        }
      },
    );
  }

  private async refreshBoard(signal: AbortSignal): Promise<void> {
    if (this.generation - this.boardGeneration <= MAX_REPLAYED_GENERATIONS) return;
    try {
      this.board = await this.snapshot(signal);
      this.boardGeneration = this.board.generation ?? 0n;
    } catch (error) {
      // The old board still serves if the new one is too large or too slow for one reply.
      const { code } = ConnectError.from(error);
      if (code !== Code.ResourceExhausted && code !== Code.DeadlineExceeded) throw error;
    }
  }

  private advance(generations: bigint, view: ViewInit, signal: AbortSignal) {
    const request = { board: this.board, generations, view };
    return this.retrier.read(signal, () => this.connection.life.advance(request, { signal }));
  }
}
