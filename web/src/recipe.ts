import { Topology } from "./generated/life/v1/board_pb";
import type { BoardInit } from "./server/run";

/** A board as the pattern panel and the page's address describe it. With no cells it is empty. */
export type Recipe = Partial<Record<"pattern" | "soup" | "rule" | "topology" | "size", string>>;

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

/** A `file` takes the place of the recipe's cells. */
export function boardOf(
  { pattern, soup, rule, topology, size }: Recipe,
  file?: Uint8Array,
): BoardInit {
  const sides = hasSize(topology) ? (size?.match(/\d+/g) ?? []) : [];
  const [width = 0, height = 0] = sides.map((side) => Math.min(Number(side), 2 ** 32 - 1));
  const board = { rule, width, height, topology: TOPOLOGIES.get(topology ?? "") };
  if (file) return { ...board, cells: { case: "file", value: file } };
  if (pattern) return { ...board, cells: { case: "pattern", value: pattern } };
  if (!namesGrid(rule)) board.topology ??= Topology.INFINITE;
  if (!soup) return board;
  const seed = BigInt(/^\d{1,19}$/.test(soup) ? soup : 0);
  return {
    ...board,
    cells: { case: "soup", value: { ...SOUP, ...(width && { width, height }), seed } },
  };
}
