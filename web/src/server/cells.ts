// The views that the page asks for, and their cells in the page's numbers.

import { type BoardInfo, Encoding, type Frame, type Rect, type ViewInput } from "lifestream";
import type { Box, Mark } from "../model/marks";
import { hasAllEdges, hasStates } from "./info";

/** Enough to aim the camera before asking for any cells. */
export const OUTLINE: ViewInput = {
  encoding: Encoding.NONE,
  bounds: true,
  relativeToBackground: true,
};

/** The smallest encoding of a rectangle that loses nothing. */
export function rasterOf(info: BoardInfo): Encoding {
  return hasStates(info) ? Encoding.STATES : Encoding.BITMAP;
}

/** Macrocell text stays small however far the plane has spread. */
export function wholeView(info: BoardInfo): ViewInput {
  return { encoding: hasAllEdges(info) ? rasterOf(info) : Encoding.MACROCELL, bounds: true };
}

/** The cells in a box, as the page shows them. */
export function viewOf({ x, y, width, height }: Box, encoding = Encoding.POINTS): ViewInput {
  const viewport = { x: BigInt(x), y: BigInt(y), width: BigInt(width), height: BigInt(height) };
  return { encoding, viewport, relativeToBackground: true };
}

export function boxOf({ x, y, width, height }: Rect): Box {
  return { x: Number(x), y: Number(y), width: Number(width), height: Number(height) };
}

/** Measured from `origin`, so that they are exact however far away they are. */
export function pointsOf(frame: Frame, origin = { x: 0n, y: 0n }): Mark[] {
  return frame
    .points()
    .map(({ x, y, state = 1 }) => ({ x: Number(x - origin.x), y: Number(y - origin.y), state }));
}
