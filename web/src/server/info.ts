// What a BoardInfo means for the page.

import type { BoardInfo } from "lifestream";
import { type Grid, parseGrid } from "../model/grid";

/** False for the plane, and for a tube. */
export function hasAllEdges(info?: BoardInfo): boolean {
  return Boolean(info?.width && info.height);
}

/** More than dead and alive. */
export function hasStates(info?: BoardInfo): boolean {
  return info !== undefined && info.states > 2;
}

export function ruleWithoutGrid({ rule }: BoardInfo): string {
  return rule.replace(/:.*/, "");
}

export function isHexagonal(info?: BoardInfo): boolean {
  return info !== undefined && /^((?!MAP).*\/.*H|MAP.{22}(\/\d+)?)$/.test(ruleWithoutGrid(info));
}

export function gridOf({ grid = "", width = 0, height = 0 }: Partial<BoardInfo> = {}): Grid {
  return parseGrid(grid || `P${width},${height}`);
}
