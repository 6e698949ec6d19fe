import { type Client, Encoding, Topology } from "lifestream";
import type { Point } from "../model/marks";
import { pointsOf } from "./cells";

/** Live cells, counted from the top left of the box around them. */
interface Pattern {
  cells: Point[];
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
  const frame = await connection.advance(
    { pattern: text, topology: Topology.INFINITE },
    { view: { encoding: Encoding.POINTS, bounds: true }, generations: 0, signal },
  );
  if (!frame.bounds) return undefined;
  return {
    cells: pointsOf(frame, frame.bounds),
    width: Number(frame.bounds.width),
    height: Number(frame.bounds.height),
    warnings: frame.info.warnings,
  };
}
