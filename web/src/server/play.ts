import type { MessageInitShape } from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";
import type { Frame } from "../generated/life/v1/frame_pb";
import { LifeService } from "../generated/life/v1/life_service_pb";
import type { PlayRequestSchema, PlayResponse, Refusal } from "../generated/life/v1/play_pb";
import type { BoardDocument, Clock } from "../model/document";
import { editOf, type Mark } from "../model/marks";
import type { ViewInit } from "./cells";
import type { Connection } from "./connection";
import { detailsOf } from "./errors";
import { MAX_FRAMES_PER_SECOND } from "./run";
import { openSocket, type Socket } from "./socket";

type Command = MessageInitShape<typeof PlayRequestSchema>["command"];

export interface Answer {
  /** One frame, perhaps in several parts. */
  parts: Frame[];
  refusal?: ConnectError;
}

interface PlayListener {
  onHeard: () => void;
  /** A frame that the clock has brought. */
  onFrame: (frame: Frame) => void;
  onProgress: (reached: bigint) => void;
}

/** So many frames may be on their way. More would hide more latency, and lag more. */
const CREDIT = 4;
const PAUSE = { case: "clock", value: { paused: true } } as const;

/** A refusal's details are not JSON, so only whether it may be retried is kept of them. */
function errorOf({ code, message, details }: Refusal): ConnectError {
  const error = new ConnectError(message, code);
  for (const { typeUrl, value } of details)
    if (typeUrl.endsWith("RetryInfo"))
      error.details.push({ type: typeUrl, value, debug: { retryDelay: "1s" } });
  return error;
}

/** One Play call. It takes one request at a time, and remembers what the server was told. */
export class Play {
  readonly ended: Promise<void>;
  view?: ViewInit;
  /** Undefined after a request that paused the board for its own sake. */
  clock?: Clock;
  /** The server's generation, if that is known to stand still. */
  pausedAt?: bigint;
  private readonly socket: Socket<typeof PlayRequestSchema>;
  private sent = 0;
  /** The numbers of the commands that are owed an answer. */
  private unanswered: number[] = [];
  private parts: Frame[] = [];
  private request?: { last: number; refusal?: ConnectError; resolve: (answer: Answer) => void };

  constructor(
    connection: Connection,
    signal: AbortSignal,
    private readonly listener: PlayListener,
  ) {
    this.socket = openSocket(connection, LifeService.method.play, signal, (response) =>
      this.receive(response),
    );
    this.ended = this.socket.ended;
  }

  start({ start: { board }, edits }: BoardDocument, view: ViewInit): Promise<Answer> {
    this.view = view;
    return this.ask({
      case: "start",
      value: { board, edits, view, clock: PAUSE.value, credit: CREDIT },
    });
  }

  seek(generation: bigint, view: ViewInit): Promise<Answer> {
    return this.ask(this.pause(), ...this.aim(view), { case: "seek", value: generation });
  }

  /** The board must be paused. */
  edit(marks: Mark[], view: ViewInit): Promise<Answer> {
    return this.ask(...this.aim(view), { case: "edit", value: editOf(marks) });
  }

  read(view: ViewInit, generation?: bigint): Promise<Answer> {
    const seek = generation === undefined ? [] : [{ case: "seek", value: generation } as const];
    return this.ask(this.pause(), ...seek, ...this.aim({ ...view, allowParts: true }));
  }

  run(clock: Clock, view: ViewInit): Promise<Answer> {
    const stride = BigInt(Math.ceil(clock.generationsPerSecond / MAX_FRAMES_PER_SECOND));
    const change = clock === this.clock ? [] : [{ ...clock, stride }];
    this.clock = clock;
    return this.ask(
      ...this.aim(view),
      ...change.map((value) => ({ case: "clock" as const, value })),
    );
  }

  /** Ends a seek, which is then answered where it began. */
  cancel(): void {
    this.send({ case: "cancel", value: {} });
  }

  private pause(): Command {
    this.clock = undefined;
    return PAUSE;
  }

  private aim(view: ViewInit): Command[] {
    const isNew = view !== this.view;
    this.view = view;
    return isNew ? [{ case: "view", value: view }] : [];
  }

  /** If the call ends first, this never settles, and `ended` tells why. */
  private async ask(...commands: Command[]): Promise<Answer> {
    commands.forEach((command) => this.send(command));
    const answer = await new Promise<Answer>(
      (resolve) => (this.request = { last: this.sent, resolve }),
    );
    // Dropping the stream makes the run wait, and then start a new one from its document.
    if (answer.refusal && detailsOf(answer.refusal).retryDelay) throw answer.refusal;
    this.pausedAt = this.clock?.paused === false ? undefined : answer.parts[0]?.generation;
    return answer;
  }

  private send(command: Command): void {
    this.sent++;
    if (command?.case !== "credit") this.unanswered.push(this.sent);
    this.socket.send({ command });
  }

  private receive({ frames, commandsDone, refusal, generationReached }: PlayResponse): void {
    this.listener.onHeard();
    if (generationReached !== undefined) this.listener.onProgress(generationReached);
    if (refusal && this.request) this.request.refusal ??= errorOf(refusal);
    for (const frame of frames) {
      this.parts.push(frame);
      if (frame.more) continue;
      const [parts, owed, { request }] = [this.parts.splice(0), this.unanswered.length, this];
      this.unanswered = this.unanswered.filter((number) => number > commandsDone);
      if (this.unanswered.length === owed) {
        this.send({ case: "credit", value: 1 });
        if (!request) this.listener.onFrame(frame);
      } else if (request && request.last <= commandsDone) {
        this.request = undefined;
        request.resolve({ parts, refusal: request.refusal });
      }
    }
  }
}
