import { Topology } from "lifestream";
import type { BoardInit } from "./document";
import { parseGrid } from "./grid";

export type Setup = Partial<Record<"rule" | "ruleFile" | "topology" | "size", string>>;

/** A board as the pattern panel and the page's address describe it. With no cells it is empty. */
export type Recipe = Setup & Partial<Record<"pattern" | "soup", string>>;

const TOPOLOGIES = new Map([
  ["infinite", Topology.INFINITE],
  ["bounded", Topology.BOUNDED],
  ["torus", Topology.TORUS],
]);

const SOUP = { width: 160, height: 110, density: 0.35 };

export function hasSize(topology?: string): boolean {
  return topology === "bounded" || topology === "torus";
}

/** A suffix on a rule, such as `:T60,40`, takes the place of a topology. */
export function namesGrid(rule = ""): boolean {
  return rule.includes(":");
}

/** A board with no cells yet. */
export function boardWith({ rule, ruleFile, topology, size }: Setup) {
  const sides = hasSize(topology) ? (size?.match(/\d+/g) ?? []) : [];
  const [width = 0, height = 0] = sides.map((side) => Math.min(Number(side), 2 ** 32 - 1));
  return { rule, ruleFile, width, height, topology: TOPOLOGIES.get(topology ?? "") };
}

/** The width and height that a setup asks for. An endless side is 0. */
export function sizeOf(setup: Setup): { width: number; height: number } {
  const { x, y } = parseGrid(setup.rule?.split(":")[1]?.trim());
  const { width, height } = setup.topology
    ? boardWith(setup)
    : { width: x.length, height: y.length };
  return { width, height };
}

/** A `file` takes the place of the recipe's cells. */
export function boardOf(recipe: Recipe, file?: Uint8Array): BoardInit {
  const [{ pattern, soup, rule }, board] = [recipe, boardWith(recipe)];
  if (file) return { ...board, cells: { case: "file", value: file } };
  if (pattern) return { ...board, cells: { case: "pattern", value: pattern } };
  if (!namesGrid(rule)) board.topology ??= Topology.INFINITE;
  if (!soup) return board;
  const [seed, { width, height }] = [BigInt(/^\d{1,19}$/.test(soup) ? soup : 0), sizeOf(recipe)];
  const value = { ...SOUP, ...(width && { width }), ...(height && { height }), seed };
  return { ...board, cells: { case: "soup", value } };
}
