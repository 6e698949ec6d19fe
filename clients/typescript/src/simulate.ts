import type { Attempt } from "./attempt.js";
import type { CallOptions, Connection } from "./connection.js";
import { Decoder } from "./decoder.js";
import { invalid } from "./errors.js";
import type { Frame } from "./frame.js";
import type { End } from "./generated/life/v1/fate_pb.js";
import {
  LifeService,
  type SimulateRequest,
  SimulateRequestSchema,
} from "./generated/life/v1/life_service_pb.js";
import { type BoardInput, boardOf, build, hidesStates, type Input, streamViewOf } from "./input.js";

/** JavaScript spends far more on a message than on a small frame in it. */
export const FRAMES_PER_MESSAGE = 256;

export interface SimulateOptions
  extends CallOptions, Omit<Input<SimulateRequest>, "board" | "checkpoints"> {
  /** During long work, the generation reached so far. */
  onProgress?: (generation: bigint) => void;
  /** Why the stream has ended, and how the board has settled if it has. */
  onEnd?: (end: End) => void;
}

export async function* simulate(
  connection: Connection,
  board: BoardInput,
  options: SimulateOptions = {},
): AsyncGenerator<Frame, void> {
  const { signal, onRetry, onProgress, onEnd, ...fields } = options;
  const request = build(SimulateRequestSchema, {
    maxFramesPerMessage: FRAMES_PER_MESSAGE,
    ...fields,
    board: boardOf(board),
    view: streamViewOf(fields.view),
  });
  if (request.checkpoints) throw invalid("checkpoints", "this client does not take them");
  let last: bigint | undefined;
  let decoder!: Decoder;
  const open = (attempt: Attempt) => {
    decoder = new Decoder(request.board?.ruleFile);
    const rest = { ...request, startGeneration: last ?? request.startGeneration };
    return connection.stream(LifeService.method.simulate, rest, attempt);
  };
  for await (const reply of connection.resume(open, { signal, onRetry })) {
    if (reply.info) decoder.info = reply.info;
    if (reply.info && hidesStates(fields.view, reply.info)) break;
    if (reply.generationReached !== undefined) onProgress?.(reply.generationReached);
    for (const part of reply.frames) {
      signal?.throwIfAborted();
      const frame = decoder.take(part, request.view);
      // A resumed stream begins with the frame that we already have.
      if (!frame || frame.generation === last) continue;
      last = frame.generation;
      yield frame;
    }
    if (reply.end) return onEnd?.(reply.end);
  }
  if (hidesStates(fields.view, decoder.info))
    yield* simulate(connection, board, {
      ...options,
      view: streamViewOf(fields.view, decoder.info),
    });
}
