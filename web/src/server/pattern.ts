import { type Client, Encoding, Topology } from "lifestream";
import type { Mark } from "../model/marks";
import { pointsOf } from "./cells";
import { isUnknownRule } from "./errors";

/** It holds the cells of any table, also of one that only a session knows. */
const RULE_WITH_EVERY_STATE = "//256";

/** Live cells, counted from the top left of the box around them. */
interface Pattern {
  cells: Mark[];
  width: number;
  height: number;
  warnings: string[];
}

/** The page has no readers of its own, so it asks the server. Undefined if nothing is alive. */
export async function readPattern(
  text: string,
  connection: Client,
  signal?: AbortSignal,
): Promise<Pattern | undefined> {
  const read = (rule?: string) =>
    connection.advance(
      { pattern: text, topology: Topology.INFINITE, rule },
      { view: { encoding: Encoding.POINTS, bounds: true }, generations: 0, signal },
    );
  const frame = await read().catch((error) => {
    if (!isUnknownRule(error)) throw error;
    return read(RULE_WITH_EVERY_STATE);
  });
  if (!frame.bounds) return undefined;
  return {
    cells: pointsOf(frame, frame.bounds),
    width: Number(frame.bounds.width),
    height: Number(frame.bounds.height),
    warnings: frame.info.warnings,
  };
}
