import { setTimeout as sleep } from "node:timers/promises";
import { ClientError, Status } from "nice-grpc";
import { ErrorInfo, RichClientError } from "nice-grpc-error-details";
import type { Frame } from "./generated/life/v1/frame.js";
import type {
  DeepPartial,
  LifeServiceClient,
  SimulateRequest,
} from "./generated/life/v1/life_service.js";

const RETRY_DELAYS_MS = [250, 500, 1000, 2000, 4000, 8000, 8000, 8000];
// A proxy reports a dead server as INTERNAL or UNKNOWN.
const BROKEN = [Status.UNAVAILABLE, Status.INTERNAL, Status.UNKNOWN];

export interface Retries {
  delaysMs?: number[];
  onRetry?: (error: ClientError) => void;
}

/** The server's name for an error, such as PARSE_ERROR, unless it came from elsewhere. */
export function reason(error: unknown): string | undefined {
  if (!(error instanceof RichClientError)) return undefined;
  return error.extra.find((detail) => detail.$type === ErrorInfo.$type)?.reason;
}

function canResume(error: unknown): error is ClientError {
  // The same request would only panic again.
  return error instanceof ClientError && BROKEN.includes(error.code) && reason(error) !== "PANIC";
}

/** Yields each frame once, in order, across breaks. The view must not ask for deltas or parts. */
export async function* simulate(
  client: Pick<LifeServiceClient, "simulate">,
  request: DeepPartial<SimulateRequest>,
  { delaysMs = RETRY_DELAYS_MS, onRetry }: Retries = {},
): AsyncGenerator<Frame> {
  let lastGeneration: bigint | undefined;
  let failures = 0;
  for (;;) {
    try {
      const startGeneration = lastGeneration ?? request.startGeneration;
      for await (const response of client.simulate({ ...request, startGeneration })) {
        // A heartbeat has no frames, and a batch has many.
        for (const frame of response.frames) {
          // A resumed stream begins with the frame that we already have.
          if (frame.generation === lastGeneration) continue;
          lastGeneration = frame.generation;
          failures = 0;
          yield frame;
        }
      }
      return;
    } catch (error) {
      if (!canResume(error) || failures === delaysMs.length) throw error;
      onRetry?.(error);
      await sleep(delaysMs[failures++]);
    }
  }
}
