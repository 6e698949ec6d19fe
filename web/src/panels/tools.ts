import type { Camera } from "../board/camera";
import type { Pen } from "../board/pen";
import { element, onClick } from "../dom";
import { Topology } from "../generated/life/v1/board_pb";
import { Encoding } from "../generated/life/v1/frame_pb";
import type { Connection } from "../server/connection";
import { attempt } from "./notices";

/** Pixels per cell at which a pointer can pick out one cell. */
const DRAWING_SCALE = 6;
const MAX_STAMP_CELLS = 50_000;

/** The drawing tools, and the pattern that the place tool holds. */
export class Tools {
  constructor(
    private readonly pen: Pen,
    camera: Camera,
    private readonly connection: () => Connection,
    pattern: () => string,
  ) {
    for (const tool of ["move", "draw", "erase", "place"] as const) {
      onClick(`tool-${tool}`, () => {
        pen.tool = tool;
        if (tool !== "move") camera.zoom(Math.max(1, DRAWING_SCALE / camera.scale));
        this.offer(pattern());
      });
    }
    onClick("turn", () => pen.transform(({ x, y }) => ({ x: -y, y: x })));
    onClick("mirror", () => pen.transform(({ x, y }) => ({ x: -x, y })));
    onClick("undo", () => pen.undo());
    const showUndo = () => (element("undo", HTMLButtonElement).disabled = !pen.canUndo);
    pen.addEventListener("change", showUndo);
    showUndo();
  }

  /** Gives a pattern to the place tool, and says whether that is the tool in use. */
  offer(pattern: string): boolean {
    const isPlacing = this.pen.tool === "place" && !element("drawing").hidden;
    if (isPlacing) void attempt(this.load(pattern));
    return isPlacing;
  }

  private async load(pattern: string): Promise<void> {
    this.pen.load([]);
    if (!pattern.trim())
      throw new Error("Choose a pattern to place, or type one and press Place again.");
    const { frame } = await this.connection().life.advance({
      board: { cells: { case: "pattern", value: pattern }, topology: Topology.INFINITE },
      generations: 0n,
      view: { encoding: Encoding.POINTS, bounds: true },
    });
    if (frame?.cells.case !== "points" || !frame.bounds)
      throw new Error("That pattern has no live cells.");
    const [{ x, y }, box] = [frame.cells.value, frame.bounds];
    if (x.length > MAX_STAMP_CELLS)
      throw new Error(`A pattern to place has at most ${MAX_STAMP_CELLS.toLocaleString()} cells.`);
    const [left, top] = [box.x + box.width / 2n, box.y + box.height / 2n];
    this.pen.load(
      x.map((x, index) => ({ x: Number(x - left), y: Number((y[index] ?? 0n) - top) })),
    );
  }
}
