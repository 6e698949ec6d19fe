import { Topology } from "../generated/life/v1/board_pb";
import { Encoding } from "../generated/life/v1/frame_pb";
import type { Connection } from "./connection";

/** Live cells, counted from the top left of the box around them. */
interface Pattern {
  cells: { x: number; y: number }[];
  width: number;
  height: number;
}

/** The page has no readers of its own, so it asks the server. Undefined if nothing is alive. */
export async function readPattern(
  text: string,
  connection: Connection,
  signal?: AbortSignal,
): Promise<Pattern | undefined> {
  const { frame } = await connection.life.advance(
    {
      board: { cells: { case: "pattern", value: text }, topology: Topology.INFINITE },
      view: { encoding: Encoding.POINTS, bounds: true },
      generations: 0n,
    },
    { signal },
  );
  if (frame?.cells.case !== "points" || !frame.bounds) return undefined;
  const [{ x, y }, box] = [frame.cells.value, frame.bounds];
  return {
    cells: x.map((x, index) => ({ x: Number(x - box.x), y: Number((y[index] ?? 0n) - box.y) })),
    width: Number(box.width),
    height: Number(box.height),
  };
}
