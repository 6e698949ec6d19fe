import { forEachLive, unpack } from "./bitmap.js";
import { invalid } from "./errors.js";
import type { Board } from "./generated/life/v1/board_pb.js";
import type { BoardInfo, Frame as Message, Rect } from "./generated/life/v1/frame_pb.js";

export interface Cell {
  x: bigint;
  y: bigint;
  /** Only under a rule with more than two states. */
  state?: number;
}

/** A rectangle of cells with its corner at (x, y). */
export interface CellArray {
  x: bigint;
  y: bigint;
  width: number;
  height: number;
  /** Each cell's state, row by row. A dead cell is 0. */
  data: Uint8Array;
}

/** SplitMix64's first output from a seed. */
function mix(seed: bigint): bigint {
  let z = BigInt.asUintN(64, seed + 0x9e3779b97f4a7c15n);
  z = BigInt.asUintN(64, (z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = BigInt.asUintN(64, (z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

/** What `Frame.checksum` is for these live cells. */
export function checksumOf(cells: Cell[]): bigint {
  return cells.reduce(
    (sum, { x, y, state = 1 }) => BigInt.asUintN(64, sum + BigInt(state) * mix(mix(x) + y)),
    0n,
  );
}

/** One whole generation, never a part or a delta. The fields are those of the proto's `Frame`. */
export class Frame {
  readonly generation: bigint;
  readonly population: bigint;
  /** In the view's encoding. The next delta is applied to these, so do not change them. */
  readonly cells: Message["cells"];
  readonly bounds?: Rect;
  readonly checksum?: bigint;
  readonly revision?: bigint;
  readonly backgroundAlive: boolean;
  readonly warning: string;

  constructor(
    message: Message,
    /** How the server understood the request. */
    readonly info: BoardInfo,
    /** The request's, since no reply has it. */
    private readonly ruleFile = "",
  ) {
    this.generation = message.generation ?? 0n;
    this.population = message.population ?? 0n;
    this.cells = message.cells;
    this.bounds = message.bounds;
    this.checksum = message.checksum;
    this.revision = message.revision;
    this.backgroundAlive = message.backgroundAlive;
    this.warning = message.warning;
  }

  array(): CellArray {
    const { case: kind, value } = this.cells;
    if (kind !== "bitmap" && kind !== "states")
      throw invalid("view.encoding", "an array needs BITMAP or STATES");
    const { x, y, width, height } = value;
    const data = kind === "states" ? Uint8Array.from(value.cells) : unpack(value.bits, width);
    return { x, y, width, height, data };
  }

  /** The live cells, in order of y and then x. */
  points(): Cell[] {
    const { case: kind, value } = this.cells;
    const cell = (x: bigint, y: bigint, state?: number): Cell =>
      state && this.info.states > 2 ? { x, y, state } : { x, y };
    if (kind === "points") return value.x.map((x, i) => cell(x, value.y[i]!, value.states[i]));
    if (kind !== "bitmap" && kind !== "states")
      throw invalid("view.encoding", "points need BITMAP, STATES or POINTS");
    const points: Cell[] = [];
    const add = (x: number, y: number, state?: number) =>
      points.push(cell(value.x + BigInt(x), value.y + BigInt(y), state));
    if (kind === "bitmap") forEachLive(value, add);
    else
      value.cells.forEach(
        (state, i) => state && add(i % value.width, Math.floor(i / value.width), state),
      );
    return points;
  }

  text(): string {
    if (this.cells.case === "pattern") return this.cells.value;
    if (this.cells.case === "grid") return this.cells.value.rows.join("\n");
    throw invalid("view.encoding", "text needs RLE, MACROCELL, MATRIX or GRID");
  }

  /** A board that carries on from here. The view must show all its cells as they are, unzoomed. */
  toBoard(): Pick<
    Board,
    "cells" | "generation" | "topology" | "width" | "height" | "rule" | "ruleFile"
  > {
    const [{ cells, generation }, { topology, width, height, rule }] = [this, this.info];
    if (!cells.case) throw invalid("view.encoding", "a board needs cells");
    if (this.info.states > 2 && (cells.case === "bitmap" || cells.case === "grid"))
      throw invalid("view.encoding", "BITMAP and GRID do not tell this board's states apart");
    return { cells, generation, topology, width, height, rule, ruleFile: this.ruleFile };
  }
}
