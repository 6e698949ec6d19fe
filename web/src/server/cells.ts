// Cells, as they come in frames and go back in requests.

import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  type BoardInfo,
  Encoding,
  type Frame,
  type Rect,
  type ViewSchema,
} from "../generated/life/v1/frame_pb";
import type { BoardInit } from "../model/document";
import type { Box, Point } from "../model/marks";
import { hasAllEdges } from "./info";

export type ViewInit = MessageInitShape<typeof ViewSchema>;

/** Enough to aim the camera before asking for any cells. */
export const OUTLINE: ViewInit = {
  encoding: Encoding.NONE,
  bounds: true,
  relativeToBackground: true,
};

/** Macrocell text stays small however far the plane has spread. */
export function wholeView(info: BoardInfo): ViewInit {
  return { encoding: hasAllEdges(info) ? Encoding.BITMAP : Encoding.MACROCELL, bounds: true };
}

/** The cells in a box, as the page shows them. */
export function viewOf({ x, y, width, height }: Box, encoding = Encoding.POINTS): ViewInit {
  const viewport = { x: BigInt(x), y: BigInt(y), width: BigInt(width), height: BigInt(height) };
  return { encoding, viewport, relativeToBackground: true };
}

export function boxOf({ x, y, width, height }: Rect): Box {
  return { x: Number(x), y: Number(y), width: Number(width), height: Number(height) };
}

export function textOf(parts: Frame[]): string {
  return parts.map(({ cells }) => (cells.case === "pattern" ? cells.value : "")).join("");
}

/** Measured from `origin`, so that they are exact however far away they are. */
export function pointsOf(parts: Frame[], origin = { x: 0n, y: 0n }): Point[] {
  return parts.flatMap(({ cells }) =>
    cells.case === "points"
      ? cells.value.x.map((x, index) => ({
          x: Number(x - origin.x),
          y: Number((cells.value.y[index] ?? 0n) - origin.y),
        }))
      : [],
  );
}

/** The board in the parts of one frame, which are a bitmap or text. */
export function boardFrom(info: BoardInfo, parts: Frame[]): BoardInit {
  const { topology, width, height, rule } = info;
  const board = { topology, width, height, rule, generation: parts[0]?.generation };
  const bitmaps = parts.flatMap(({ cells }) => (cells.case === "bitmap" ? [cells.value] : []));
  if (!bitmaps[0]) return { ...board, cells: { case: "pattern", value: textOf(parts) } };
  const bits = new Uint8Array(bitmaps.reduce((sum, { bits }) => sum + bits.length, 0));
  let [length, rows] = [0, 0];
  for (const part of bitmaps) {
    bits.set(part.bits, length);
    [length, rows] = [length + part.bits.length, rows + part.height];
  }
  return { ...board, cells: { case: "bitmap", value: { ...bitmaps[0], height: rows, bits } } };
}
