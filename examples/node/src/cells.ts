import type { Bitmap } from "./generated/life/v1/board.js";
import type { Frame } from "./generated/life/v1/frame.js";

export type Cell = [x: bigint, y: bigint];

/** In order of y, then x. */
export function liveCells({ x, y, width, height, bits }: Bitmap): Cell[] {
  const bytesPerRow = Math.ceil(width / 8);
  const cells: Cell[] = [];
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      const isAlive = bits[row * bytesPerRow + (column >> 3)] & (0x80 >> (column & 7));
      if (isAlive) cells.push([x + BigInt(column), y + BigInt(row)]);
    }
  }
  return cells;
}

const wrap = (value: bigint) => BigInt.asUintN(64, value);

/** SplitMix64's first output from a seed. */
function mix(seed: bigint): bigint {
  let z = wrap(seed + 0x9e3779b97f4a7c15n);
  z = wrap((z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = wrap((z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

export function checksum(cells: Cell[]): bigint {
  return wrap(cells.reduce((sum, [x, y]) => sum + mix(mix(x) + y), 0n));
}

/** The live cells of a frame whose view asked for a bitmap and a checksum. */
export function verifiedCells(frame: Frame): Cell[] {
  const cells = frame.bitmap ? liveCells(frame.bitmap) : [];
  if (checksum(cells) !== frame.checksum) {
    throw new Error(`generation ${frame.generation} does not match its checksum`);
  }
  return cells;
}
