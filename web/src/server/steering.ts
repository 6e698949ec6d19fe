import { Encoding, type Frame, type Play, type ViewInput } from "lifestream";
import type { Clock } from "../model/document";
import { editOf, type Mark } from "../model/marks";
import { MAX_FRAMES_PER_SECOND } from "./run";

export interface Answer {
  frame: Frame;
  refusal?: unknown;
}

const MAX_STATES_IN_A_MESSAGE = 4_000_000;

/** Parts would keep `cancel` from ending a long stride. Only a huge screen of states needs them. */
export function inOnePiece(view: ViewInput): ViewInput {
  const area = Number(view.viewport?.width ?? 0) * Number(view.viewport?.height ?? 0);
  const allowParts = view.encoding === Encoding.STATES && area > MAX_STATES_IN_A_MESSAGE;
  return { allowParts, ...view };
}

/** Gives a Play one request at a time, and leaves out the commands that would change nothing. */
export class Steering {
  /** Undefined after a request that paused the board for its own sake. */
  clock?: Clock;
  /** The server's generation, if that is known to stand still. */
  pausedAt?: bigint;
  private answer?: Frame;

  /** The Play must be paused. */
  constructor(
    readonly play: Play,
    public view: ViewInput,
  ) {
    this.answer = play.frame;
    this.pausedAt = play.frame.generation;
  }

  /** Passes on the frames that the clock brings between requests, until the Play ends. */
  async follow(onFrame: (frame: Frame) => void): Promise<void> {
    for await (const frame of this.play)
      if (this.answer && frame.generation > this.answer.generation) onFrame(frame);
  }

  seek(generation: bigint, view: ViewInput): Promise<Answer> {
    return this.ask(this.pause(), this.aim(view), this.play.seek(generation));
  }

  /** The board must be paused. */
  edit(marks: Mark[], view: ViewInput): Promise<Answer> {
    return this.ask(this.aim(view), this.play.edit(editOf(marks)));
  }

  read(view: ViewInput, generation?: bigint): Promise<Answer> {
    return this.ask(
      this.pause(),
      generation === undefined ? undefined : this.play.seek(generation),
      this.aim({ ...view, allowParts: true }),
    );
  }

  run(clock: Clock, view: ViewInput): Promise<Answer> {
    const stride = Math.ceil(clock.generationsPerSecond / MAX_FRAMES_PER_SECOND);
    const isNew = clock !== this.clock;
    this.clock = clock;
    return this.ask(this.aim(view), isNew ? this.play.setClock({ ...clock, stride }) : undefined);
  }

  private pause(): Promise<Frame> {
    this.clock = undefined;
    return this.play.setClock({ paused: true });
  }

  private aim(view: ViewInput): Promise<Frame> | undefined {
    if (view === this.view) return undefined;
    this.view = view;
    return this.play.setView(inOnePiece(view));
  }

  private async ask(...commands: (Promise<Frame> | undefined)[]): Promise<Answer> {
    this.answer = undefined;
    const results = await Promise.allSettled(commands.filter((command) => command !== undefined));
    const refusal: unknown = results.find((result) => result.status === "rejected")?.reason;
    if (refusal && !this.play.isOpen) throw refusal as Error;
    const frame = (this.answer = this.play.frame);
    this.pausedAt = this.clock?.paused === false ? undefined : frame.generation;
    return { frame, refusal };
  }
}
