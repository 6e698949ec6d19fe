import { Topology } from "../generated/life/v1/board_pb";
import { Encoding } from "../generated/life/v1/frame_pb";
import type { Point } from "../model/marks";
import { pointsOf } from "./cells";
import type { Connection } from "./connection";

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
  connection: Connection,
  signal?: AbortSignal,
): Promise<Pattern | undefined> {
  const request = {
    board: { cells: { case: "pattern" as const, value: text }, topology: Topology.INFINITE },
    view: { encoding: Encoding.POINTS, bounds: true },
    generations: 0n,
  };
  const { frame, info } = await connection.retry(
    () => connection.life.advance(request, { signal }),
    signal,
  );
  if (!frame?.bounds) return undefined;
  return {
    cells: pointsOf([frame], frame.bounds),
    width: Number(frame.bounds.width),
    height: Number(frame.bounds.height),
    warnings: info?.warnings ?? [],
  };
}
