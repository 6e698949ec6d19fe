import { forEachLive, unpack } from "./bitmap.js";
import { invalid } from "./errors.js";
import type { Board } from "./generated/life/v1/board_pb.js";
import type { BoardInfo, Frame as Message, Rect } from "./generated/life/v1/frame_pb.js";

export interface Cell {
  x: bigint;
  y: bigint;
}

/** A rectangle of cells with its corner at (x, y). */
export interface CellArray extends Cell {
  width: number;
  height: number;
  /** A byte a cell, row by row. A dead cell is 0. */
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
  return cells.reduce((sum, { x, y }) => BigInt.asUintN(64, sum + mix(mix(x) + y)), 0n);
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
    if (this.cells.case !== "bitmap") throw invalid("view.encoding", "an array needs BITMAP");
    const { x, y, width, height, bits } = this.cells.value;
    return { x, y, width, height, data: unpack(bits, width) };
  }

  /** The live cells, in order of y and then x. */
  points(): Cell[] {
    const { case: kind, value } = this.cells;
    if (kind === "points") return value.x.map((x, index) => ({ x, y: value.y[index]! }));
    if (kind !== "bitmap") throw invalid("view.encoding", "points need BITMAP or POINTS");
    const points: Cell[] = [];
    forEachLive(value, (x, y) => points.push({ x: value.x + BigInt(x), y: value.y + BigInt(y) }));
    return points;
  }

  text(): string {
    if (this.cells.case === "pattern") return this.cells.value;
    if (this.cells.case === "grid") return this.cells.value.rows.join("\n");
    throw invalid("view.encoding", "text needs RLE, MACROCELL, MATRIX or GRID");
  }

  /** A board that carries on from here. The view must show all its cells as they are, unzoomed. */
  toBoard(): Pick<Board, "cells" | "generation" | "topology" | "width" | "height" | "rule"> {
    const [{ cells, generation }, { topology, width, height, rule }] = [this, this.info];
    if (!cells.case) throw invalid("view.encoding", "a board needs cells");
    return { cells, generation, topology, width, height, rule };
  }
}
