import type { Attempt } from "./attempt.js";
import { bytesPerRow, pack, unpack } from "./bitmap.js";
import type { CallOptions, Connection } from "./connection.js";
import { invalid } from "./errors.js";
import {
  type SimulateBatchRequest as Request,
  SimulateBatchRequestSchema,
} from "./generated/life/v1/batch_pb.js";
import type { Soup } from "./generated/life/v1/board_pb.js";
import { Encoding } from "./generated/life/v1/frame_pb.js";
import { LifeService } from "./generated/life/v1/life_service_pb.js";
import { build, type Input } from "./input.js";

/** The boards of a batch: a byte a cell, packed rows, or `count` soups with seeds that count up. */
export type Boards = { width: number; height: number } & (
  { data: Uint8Array } | { bits: Uint8Array } | { soup: Input<Soup>; count: number | bigint }
);

export interface BatchOptions
  extends CallOptions, Omit<Input<Request>, "width" | "height" | "cells" | "count"> {
  onProgress?: (boardsDone: number, boards: number) => void;
}

/** A request goes again after each break, so it is kept small even where the server takes more. */
const MAX_REQUEST_BYTES = 4 << 20;
/** Room for a request's other fields, and for the tag and length of a rule. */
const [HEADER_BYTES, BYTES_AROUND_RULE] = [256, 3];

/** Results in order of board, then frame, then row. */
export class Batch {
  readonly populations: BigUint64Array;
  /** Rows are padded to whole bytes, highest bit leftmost. Empty for `Encoding.NONE`. */
  readonly bits: Uint8Array;

  constructor(
    readonly shape: [boards: number, frames: number, height: number, width: number],
    private readonly frameBytes: number,
  ) {
    const frames = shape[0] * shape[1];
    try {
      this.populations = new BigUint64Array(frames);
      this.bits = new Uint8Array(frames * frameBytes);
    } catch {
      throw invalid("generations", `${frames} frames do not fit in memory; ask for fewer`);
    }
  }

  /** A byte a cell. */
  array(): Uint8Array {
    if (this.frameBytes === 0) throw invalid("encoding", "an array needs BITMAP");
    return unpack(this.bits, this.shape[3]);
  }
}

function requestOf(boards: Boards, fields: object): { request: Request; count: number } {
  const { data, bits, ...rest } = boards as Boards & { data?: Uint8Array; bits?: Uint8Array };
  const request = build(SimulateBatchRequestSchema, { ...fields, ...rest });
  const { width, height, cells } = request;
  if (!width || !height) throw invalid(width ? "height" : "width", "a batch needs it");
  if ([data, bits, cells.case].filter(Boolean).length !== 1 || cells.case === "boards")
    throw invalid("boards", "give one of data, bits and soup");
  if (cells.case === "soup") return { request, count: Number(request.count) };

  const [field, given] = data ? ["data", data] : ["bits", bits];
  const size = height * (data ? width : bytesPerRow(width));
  if (!(given instanceof Uint8Array)) throw invalid(field, "expected a Uint8Array");
  if (given.length % size !== 0)
    throw invalid(field, `${given.length} bytes are not whole boards of ${size}`);
  const stray = data?.findIndex((state) => state > 1) ?? -1;
  if (stray >= 0) throw invalid(field, `cell ${stray} is ${given[stray]}, and not 0 or 1`);
  request.cells = { case: "boards", value: data ? pack(data, width) : given };
  return { request, count: given.length / size };
}

/** The request for as many boards from `first` on as fit in `maxBytes`, but at least one. */
function slice(request: Request, first: number, count: number, maxBytes: number): Request {
  const { cells, rules } = request;
  const boardBytes = cells.case === "boards" ? cells.value.length / count : 0;
  const ruleBytes = rules.reduce(
    (most, rule) => Math.max(most, rule.length + BYTES_AROUND_RULE),
    0,
  );
  const room = Math.max(1, maxBytes - HEADER_BYTES - ruleBytes);
  const fitting = Math.floor(room / (boardBytes + (rules.length > 1 ? ruleBytes : 0)));
  const end = Math.min(count, first + Math.max(1, fitting));
  const piece = { ...request };
  if (cells.case === "boards") {
    piece.cells = { ...cells, value: cells.value.subarray(first * boardBytes, end * boardBytes) };
  } else if (cells.case === "soup") {
    const seed = BigInt.asUintN(64, cells.value.seed + BigInt(first));
    [piece.cells, piece.count] = [
      { ...cells, value: { ...cells.value, seed } },
      BigInt(end - first),
    ];
  }
  if (rules.length > 1) piece.rules = rules.slice(first, end);
  return piece;
}

export async function batch(
  connection: Connection,
  boards: Boards,
  { signal, onRetry, onProgress, ...fields }: BatchOptions = {},
): Promise<Batch> {
  const { request, count } = requestOf(boards, fields);
  const { width, height, rules, generations, lastOnly, encoding } = request;
  if (count === 0) throw invalid("boards", "there are none");
  if (rules.length > 1 && rules.length !== count)
    throw invalid(
      "rules",
      `there are ${rules.length} for ${count} boards; give one, or one for each`,
    );
  const stride = request.stride || 1n;
  const frames = lastOnly ? 1 : Number((generations + stride - 1n) / stride) + 1;
  const frameBytes = encoding === Encoding.NONE ? 0 : height * bytesPerRow(width);
  const result = new Batch([count, frames, height, width], frameBytes);

  const options = { signal, onRetry };
  const { limits } = await connection.retry(
    (call) => connection.stubs.life.getServerInfo({}, call),
    options,
  );
  const maxBytes = Math.min(Number(limits.max_request_bytes ?? Infinity), MAX_REQUEST_BYTES);
  let [first, done] = [0, 0];
  async function* open(attempt: Attempt) {
    while (done < count) {
      first = done;
      const piece = slice(request, first, count, maxBytes);
      yield* connection.stream(LifeService.method.simulateBatch, piece, attempt);
    }
  }
  for await (const { firstBoard, firstFrame, bits, populations } of connection.resume(
    open,
    options,
  )) {
    if (populations.length === 0) continue;
    const index = (first + Number(firstBoard)) * frames + Number(firstFrame);
    result.populations.set(populations, index);
    result.bits.set(bits, index * frameBytes);
    done = Math.floor((index + populations.length) / frames);
    onProgress?.(done, count);
  }
  return result;
}
