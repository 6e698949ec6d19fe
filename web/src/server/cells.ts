// Whole boards, as they come in frames and go back in requests.

import type { BoardInfo, Frame } from "../generated/life/v1/frame_pb";
import type { BoardInit, Mark } from "./run";

export function textOf(parts: Frame[]): string {
  return parts.map(({ cells }) => (cells.case === "pattern" ? cells.value : "")).join("");
}

export function pointsOf(marks: Mark[], isAlive: boolean): { x: bigint[]; y: bigint[] } {
  const chosen = marks.filter((mark) => mark.isAlive === isAlive);
  return { x: chosen.map(({ x }) => BigInt(x)), y: chosen.map(({ y }) => BigInt(y)) };
}

function bitmapOf({ width, height }: BoardInfo, parts: Frame[], marks: Mark[]) {
  const rowBytes = Math.ceil(width / 8);
  const bits = new Uint8Array(rowBytes * height);
  let length = 0;
  for (const { cells } of parts) {
    if (cells.case !== "bitmap") continue;
    bits.set(cells.value.bits, length);
    length += cells.value.bits.length;
  }
  for (const { x, y, isAlive } of marks) {
    const [index, bit] = [y * rowBytes + (x >> 3), 0x80 >> (x & 7)];
    bits[index] = isAlive ? (bits[index] ?? 0) | bit : (bits[index] ?? 0) & ~bit;
  }
  // The frame and the marks are relative to the background, and a request has the true states.
  if (parts[0]?.backgroundAlive) {
    const lastByte = 0xff << (rowBytes * 8 - width);
    bits.forEach(
      (byte, index) => (bits[index] = ~byte & ((index + 1) % rowBytes ? 0xff : lastByte)),
    );
  }
  return { width, height, bits };
}

function markedPoints(parts: Frame[], marks: Mark[]) {
  const erased = new Set(marks.map(({ x, y }) => `${x},${y}`));
  const points = pointsOf(marks, true);
  for (const { cells } of parts) {
    if (cells.case !== "points") continue;
    cells.value.x.forEach((x, index) => {
      const y = cells.value.y[index] ?? 0n;
      if (erased.has(`${x},${y}`)) return;
      points.x.push(x);
      points.y.push(y);
    });
  }
  return points;
}

/** The board in one frame's `parts`. Only a bitmap or points can take `marks`. */
export function boardFrom(info: BoardInfo, parts: Frame[], marks: Mark[] = []): BoardInit {
  const { topology, width, height, rule } = info;
  const board = { topology, width, height, rule, generation: parts[0]?.generation };
  switch (parts[0]?.cells.case) {
    case "bitmap":
      return { ...board, cells: { case: "bitmap", value: bitmapOf(info, parts, marks) } };
    case "points":
      return { ...board, cells: { case: "points", value: markedPoints(parts, marks) } };
    default:
      return { ...board, cells: { case: "pattern", value: textOf(parts) } };
  }
}
