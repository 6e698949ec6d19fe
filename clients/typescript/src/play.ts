import { create } from "@bufbuild/protobuf";
import type { Attempt } from "./attempt.js";
import type { CallOptions, Connection } from "./connection.js";
import { Decoder } from "./decoder.js";
import { fromRefusal, type LifestreamError } from "./errors.js";
import type { Frame } from "./frame.js";
import { LifeService } from "./generated/life/v1/life_service_pb.js";
import {
  type Clock,
  ClockSchema,
  type Edit,
  type PlayRequest,
  PlayRequestSchema,
  type PlayResponse,
  type Start,
  StartSchema,
} from "./generated/life/v1/play_pb.js";
import {
  type BoardInput,
  boardOf,
  build,
  hidesStates,
  type Input,
  streamViewOf,
  type ViewInput,
} from "./input.js";
import { openSocket } from "./socket.js";
import { troubleOf } from "./trouble.js";

export interface PlayOptions extends CallOptions, Omit<Input<Start>, "board"> {
  /** During long work, the generation reached so far. */
  onProgress?: (generation: bigint) => void;
}

type Command = PlayRequest["command"];

/** A command that is not answered yet. */
interface Pending {
  command: Command;
  /** Its place in this call, once it is sent. */
  number?: number;
  refusal?: LifestreamError;
  /** None for the commands that restore the board after a break. */
  caller?: { resolve: (frame: Frame) => void; reject: (error: unknown) => void };
}

/** So many frames may be on their way. More would hide more latency, and lag more. */
const DEFAULT_CREDIT = 4;
/** Well below what the server reads ahead. */
const MAX_UNANSWERED = 1000;

/**
 * A board that you steer. Each command gives the frame that answers it, or throws its refusal and
 * changes nothing. Iterating gives the frames of the clock, and the answers between them.
 */
export class Play implements AsyncIterable<Frame> {
  /** The newest frame. */
  frame!: Frame;
  /** What a new call needs: the board with every edit, and the view and the clock as they are now. */
  private readonly state: Start & { clock: Clock; credit: number };
  private readonly closing = new AbortController();
  private pending: Pending[] = [];
  private readonly unread: { frame: Frame; usedCredit: boolean }[] = [];
  private send: (command: Command) => number = () => 0;
  private isClockDue = false;
  private failure?: { error: unknown };
  private wake?: () => void;

  private constructor(start: Start) {
    const { clock = create(ClockSchema), credit = DEFAULT_CREDIT } = start;
    this.state = { ...start, clock, credit };
  }

  static async start(
    connection: Connection,
    board: BoardInput,
    options: PlayOptions = {},
  ): Promise<Play> {
    const { signal, onRetry, onProgress, ...fields } = options;
    signal?.throwIfAborted();
    const view = streamViewOf(fields.view);
    const play = new Play(build(StartSchema, { ...fields, board: boardOf(board), view }));
    const started = play.ask({ case: "start", value: play.state });
    void play.run(connection, { signal, onRetry, onProgress });
    const { info } = await started;
    if (!hidesStates(fields.view, info)) return play;
    play.close();
    return Play.start(connection, board, { ...options, view: streamViewOf(fields.view, info) });
  }

  get isOpen(): boolean {
    return !this.closing.signal.aborted;
  }

  /** After a break, the server is on its way back to the newest frame. Commands wait for that. */
  get isResuming(): boolean {
    const restoring = this.pending.slice(0, 2).filter(({ caller }) => !caller);
    return restoring.some(({ command }) => command.case === "seek");
  }

  /** Pauses, and advances. */
  step(generations: number | bigint = 1): Promise<Frame> {
    return this.command({ step: generations });
  }

  seek(generation: number | bigint): Promise<Frame> {
    return this.command({ seek: generation });
  }

  edit(edit: Input<Edit>): Promise<Frame> {
    return this.command({ edit });
  }

  setView(view: ViewInput): Promise<Frame> {
    return this.command({ view: streamViewOf(view, this.frame.info) });
  }

  /** Changes the settings that are given. */
  setClock(clock: Input<Clock>): Promise<Frame> {
    return this.command({ clock });
  }

  /** Ends a step or seek that is computing, which is then answered where it began. */
  cancel(): Promise<Frame> {
    return this.command({ cancel: {} });
  }

  close(): void {
    this.closing.abort(new Error("the Play is closed"));
    this.unread.length = 0;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Frame, void> {
    for (;;) {
      const next = this.unread.shift();
      if (next?.usedCredit) this.send({ case: "credit", value: 1 });
      if (next) yield next.frame;
      else if (this.failure) throw this.failure.error;
      else if (!this.isOpen) return;
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  private async command(fields: object): Promise<Frame> {
    this.closing.signal.throwIfAborted();
    return this.ask(build(PlayRequestSchema, fields).command);
  }

  private ask(command: Command): Promise<Frame> {
    return new Promise((resolve, reject) => {
      this.pending.push({ command, caller: { resolve, reject } });
      this.flush();
    });
  }

  private async run(
    connection: Connection,
    { signal, onRetry, onProgress }: PlayOptions,
  ): Promise<void> {
    const { closing } = this;
    const fail = (error: unknown) => {
      if (this.isOpen) this.failure = { error };
      closing.abort(error);
    };
    signal?.addEventListener(
      "abort",
      () => {
        fail(signal.reason);
        this.close();
      },
      closing,
    );
    try {
      const open = (attempt: Attempt) => this.call(connection, attempt);
      for await (const { generationReached } of connection.resume(open, {
        signal: closing.signal,
        onRetry,
      }))
        if (generationReached !== undefined) onProgress?.(generationReached);
    } catch (error) {
      fail(error);
    }
    closing.abort();
    for (const { caller } of this.pending.splice(0)) caller?.reject(closing.signal.reason);
    this.wake?.();
  }

  /** One call, which first brings the board back to where the last one left it. */
  private async *call(connection: Connection, attempt: Attempt): AsyncGenerator<PlayResponse> {
    const [socket, decoder] = [
      openSocket(connection, LifeService.method.play, attempt),
      new Decoder(this.state.board?.ruleFile),
    ];
    let sent = 0;
    this.send = (command) => {
      socket.send(create(PlayRequestSchema, { command }));
      return ++sent;
    };
    this.pending = this.pending.flatMap(({ command, caller }) =>
      caller ? [{ command, caller }] : [],
    );
    if (this.frame) {
      const { state, unread } = this;
      const credit = state.credit - unread.filter(({ usedCredit }) => usedCredit).length;
      const value = { ...state, credit, clock: { ...state.clock, paused: true } };
      this.pending.unshift(
        { command: { case: "start", value } },
        { command: { case: "seek", value: this.frame.generation } },
      );
      this.isClockDue = true;
    }
    this.flush();
    for await (const reply of socket.replies) {
      this.receive(reply, decoder);
      this.flush();
      yield reply;
    }
  }

  private flush(): void {
    // The clock starts last, so that the commands which waited find the board where it was.
    if (this.isClockDue && this.pending.length === 0) {
      this.isClockDue = false;
      const value = create(ClockSchema, { paused: false });
      if (!this.state.clock.paused) this.pending.push({ command: { case: "clock", value } });
    }
    const { isResuming } = this;
    let isBehindEdit = false;
    for (const next of this.pending.slice(0, MAX_UNANSWERED)) {
      if (isResuming && next.caller) return;
      // Only an edit's answer tells its generation, so no later command may share that answer.
      if (!isBehindEdit || next.command.case === "cancel") next.number ??= this.send(next.command);
      isBehindEdit ||= next.command.case === "edit";
    }
  }

  private receive({ info, frames, commandsDone, refusal }: PlayResponse, decoder: Decoder): void {
    if (info) decoder.info = info;
    if (refusal) {
      const refused = this.pending.find(({ number }) => number === Number(commandsDone));
      const error = fromRefusal(refusal);
      // If waiting can help, a new call tries again.
      if (!refused?.caller || troubleOf(error)) throw error;
      refused.refusal = error;
    }
    for (const part of frames) {
      const frame = decoder.take(part, this.state.view);
      if (!frame) continue;
      const isDone = ({ number = Infinity }: Pending) => number <= commandsDone;
      const answered = this.pending.filter(isDone);
      this.pending = this.pending.filter((next) => !isDone(next));
      const own = answered.filter(({ caller }) => caller);
      if (own.length > 0 || answered.length === 0) this.deliver(frame, own);
    }
  }

  private deliver(frame: Frame, answered: Pending[]): void {
    const { state, unread } = this;
    const hasSought = answered.some(({ command }) => command.case === "seek");
    const hasRun = !hasSought && frame.generation > this.frame?.generation;
    if (hasRun && frame.generation === state.clock.pauseAt) state.clock.paused = true;
    for (const { command, refusal, caller } of answered) {
      if (refusal) caller?.reject(refusal);
      else {
        this.remember(command, frame);
        caller?.resolve(frame);
      }
    }
    const usedCredit = answered.length === 0;
    // Of answers in a row the newest is enough, so none pile up if nobody iterates.
    if (!usedCredit && unread.at(-1)?.usedCredit === false) unread.pop();
    unread.push({ frame, usedCredit });
    this.frame = frame;
    this.wake?.();
  }

  private remember({ case: kind, value }: Command, { generation }: Frame): void {
    const { state } = this;
    if (kind === "view") state.view = value;
    else if (kind === "clock") state.clock = { ...state.clock, ...value };
    else if (kind === "step") state.clock.paused = true;
    else if (kind === "edit") state.edits.push({ ...value, generation });
  }
}
