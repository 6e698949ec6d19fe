// The geometry of Golly's grids, as docs/rules.md gives it.

import type { Point } from "./marks";

export interface Axis {
  /** 0 if it is endless. */
  length: number;
  /** What happens to a cell that leaves by either end of this axis. */
  join: "dead" | "wrapped" | "twisted" | "folded";
  /** How far it then moves along the other axis. */
  shift: number;
}

export type Grid = Record<"x" | "y", Axis>;

const modulo = (value: number, length: number) => ((value % length) + length) % length;

/** From a suffix such as `K64*+1,32`. Anything else is the plane. */
export function parseGrid(suffix = ""): Grid {
  const [, letter = "P", ...sides] = /^([PTKCS])([^,]+),?(.*)$/.exec(suffix.toUpperCase()) ?? [];
  const [width = "", height = ""] = sides;
  // A mark after the width is about the top and bottom edges, which end the y axis.
  const axis = (side: string, otherSide: string, isTwisted: boolean): Axis => ({
    length: parseInt(side) || 0,
    join: letter === "P" ? "dead" : letter === "S" ? "folded" : isTwisted ? "twisted" : "wrapped",
    shift: Number(/[+-]\d+/.exec(otherSide) ?? 0),
  });
  const twists = (isThisOne: boolean) => letter === "C" || (letter === "K" && isThisOne);
  return {
    x: axis(width, height, twists(!width.includes("*"))),
    y: axis(height || width, width, twists(width.includes("*"))),
  };
}

function cross(axis: Axis, other: Axis, along: number, aside: number): number[] {
  const { length, join, shift } = axis;
  const [laps, inside] = [length && Math.floor(along / length), modulo(along, length)];
  if (laps === 0) return [along, aside];
  switch (join) {
    case "dead":
      return [];
    case "wrapped":
      return [inside, shift ? modulo(aside + laps * shift, other.length) : aside];
    case "twisted":
      return [inside, laps % 2 ? other.length - 1 - shift - aside : aside];
    case "folded":
      return laps === -1 ? [aside, -1 - along] : laps === 1 ? [aside, length - 1 - inside] : [];
  }
}

export function isOnGrid(grid: Grid, { x, y }: Point): boolean {
  const has = ({ length }: Axis, value: number) => !length || (value >= 0 && value < length);
  return has(grid.x, x) && has(grid.y, y);
}

export function nearestOn(grid: Grid, { x, y }: Point): Point {
  const clamp = ({ length }: Axis, value: number) =>
    length ? Math.min(Math.max(value, 0), length - 1) : value;
  return { x: clamp(grid.x, x), y: clamp(grid.y, y) };
}

/** The cell that this one is, after crossing joined edges. Undefined beyond a dead one. */
export function wrap(grid: Grid, cell: Point): Point | undefined {
  let { x, y }: Partial<Point> = cell;
  // One crossing can lead over another edge, but only at a corner.
  for (let round = 0; round < 2; round++) {
    [y, x] = cross(grid.y, grid.x, y, x);
    if (x === undefined || y === undefined) return undefined;
    [x, y] = cross(grid.x, grid.y, x, y);
    if (x === undefined || y === undefined) return undefined;
  }
  return isOnGrid(grid, { x, y }) ? { x, y } : undefined;
}

/** A mirror image, if there is one, and then so many turns clockwise. */
export interface Orientation {
  turns: number;
  isMirrored: boolean;
}

/** A hexagonal grid turns by a sixth, and its rows are each shifted by half a cell. */
export function orient({ x, y }: Point, how: Orientation, isHexagonal: boolean): Point {
  if (how.isMirrored) x = (isHexagonal ? y : 0) - x;
  for (let left = modulo(how.turns, isHexagonal ? 6 : 4); left > 0; left--)
    [x, y] = [(isHexagonal ? x : 0) - y, x];
  return { x, y };
}
