import type { Camera } from "../board/camera";
import type { Pen } from "../board/pen";
import { element, onClick } from "../dom";
import type { Connection } from "../server/connection";
import { readPattern } from "../server/pattern";
import { attempt } from "./notices";

/** Pixels per cell at which a pointer can pick out one cell. */
const DRAWING_SCALE = 6;
const MAX_STAMP_CELLS = 50_000;

/** The drawing tools, and the pattern that the place tool holds. */
export class Tools {
  private latestLoad = 0;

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

  private async load(text: string): Promise<void> {
    const load = ++this.latestLoad;
    this.pen.load([]);
    if (!text.trim())
      throw new Error("Choose a pattern to place, or type one and press Place again.");
    const pattern = await readPattern(text, this.connection());
    if (load !== this.latestLoad) return;
    if (!pattern) throw new Error("That pattern has no live cells.");
    const { cells, width, height } = pattern;
    if (cells.length > MAX_STAMP_CELLS)
      throw new Error(`A pattern to place has at most ${MAX_STAMP_CELLS.toLocaleString()} cells.`);
    const [left, top] = [Math.floor(width / 2), Math.floor(height / 2)];
    this.pen.load(cells.map(({ x, y }) => ({ x: x - left, y: y - top })));
  }
}
