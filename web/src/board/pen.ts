import type { Mark, Run } from "../server/run";
import type { Ages } from "./ages";
import { type Camera, MIN_PIXELS_PER_BIT, type Point } from "./camera";

export type Tool = "move" | "draw" | "erase" | "place";

const MAX_UNDOS = 100;

/** All that one press of the pointer has marked. Both maps are by place. */
interface Stroke {
  unconfirmed: Map<string, Mark>;
  inverse: Map<string, Mark>;
  isQueued?: boolean;
  restore?: () => void;
}

const placeOf = ({ x, y }: Point) => `${x},${y}`;

/** Turns strokes into edits. Fires `change` when its marks change, and `edited` when an edit has landed. */
export class Pen extends EventTarget {
  tool: Tool = "move";
  /** The cells that the place tool puts down, around the pointer. */
  private stamp: Point[] = [];
  private pointer?: Point;
  private run?: Run;
  private strokes: Stroke[] = [];
  private edits = Promise.resolve();

  constructor(
    private readonly camera: Camera,
    private readonly ages: Ages,
  ) {
    super();
  }

  /** Cells that share a pixel cannot be aimed at. */
  get isReady(): boolean {
    return (
      this.run !== undefined && this.tool !== "move" && this.camera.scale >= MIN_PIXELS_PER_BIT
    );
  }

  get canUndo(): boolean {
    return this.strokes.some(({ inverse }) => inverse.size > 0);
  }

  /** Marks that the server has not confirmed yet. */
  get pending(): Mark[] {
    return this.strokes.flatMap(({ unconfirmed }) => [...unconfirmed.values()]);
  }

  get preview(): Point[] {
    return this.isReady && this.tool === "place" && this.pointer ? this.stamped(this.pointer) : [];
  }

  /** With no run, nothing can be drawn. */
  aimAt(run?: Run): void {
    if (run === this.run) return;
    [this.run, this.strokes, this.edits] = [run, [], Promise.resolve()];
    this.changed();
  }

  load(stamp: Point[]): void {
    this.stamp = stamp;
    this.changed();
  }

  transform(image: (cell: Point) => Point): void {
    this.load(this.stamp.map(image));
  }

  hover(pixel?: Point): void {
    this.pointer = pixel;
    if (this.tool === "place") this.changed();
  }

  begin(): void {
    this.strokes = [
      ...this.strokes.slice(1 - MAX_UNDOS),
      { unconfirmed: new Map(), inverse: new Map() },
    ];
  }

  /** Marks every cell between two points of the screen, or places the stamp once. */
  stroke(fromPixel: Point, toPixel: Point): void {
    const [stroke, run] = [this.strokes.at(-1), this.run];
    if (!stroke || !run || !this.isReady || (this.tool === "place" && stroke.inverse.size > 0))
      return;
    for (const cell of this.tool === "place"
      ? this.stamped(toPixel)
      : this.line(fromPixel, toPixel)) {
      const place = placeOf(cell);
      if (stroke.inverse.has(place)) continue;
      stroke.inverse.set(place, { ...cell, isAlive: this.ages.isAlive(cell.x, cell.y) });
      stroke.unconfirmed.set(place, { ...cell, isAlive: this.tool !== "erase" });
    }
    this.changed();
    // Marks made while one edit is on its way go together in the next.
    if (stroke.isQueued || stroke.unconfirmed.size === 0) return;
    stroke.isQueued = true;
    this.enqueue(async () => {
      const marks = [...stroke.unconfirmed.values()];
      stroke.isQueued = false;
      stroke.restore ??= run.bookmark();
      if (marks.length > 0) await run.mark(marks);
      for (const mark of marks) stroke.unconfirmed.delete(placeOf(mark));
    });
  }

  /** A private board goes back to before the last stroke. In a session, the stroke's cells do. */
  undo(): void {
    this.strokes = this.strokes.filter(({ inverse }) => inverse.size > 0);
    const [stroke, run] = [this.strokes.pop(), this.run];
    if (!stroke || !run) return;
    this.enqueue(async () =>
      stroke.restore ? stroke.restore() : run.mark([...stroke.inverse.values()]),
    );
  }

  private enqueue(edit: () => Promise<void>): void {
    this.edits = this.edits.then(edit).then(() => {
      this.changed();
      this.dispatchEvent(new Event("edited"));
    });
  }

  private changed(): void {
    this.dispatchEvent(new Event("change"));
  }

  private line(fromPixel: Point, toPixel: Point): Point[] {
    const [right, down] = [toPixel.x - fromPixel.x, toPixel.y - fromPixel.y];
    const longest = Math.max(Math.abs(right), Math.abs(down) / this.camera.down.y);
    const steps = Math.max(Math.ceil(longest / this.camera.scale), 1);
    const cells = Array.from({ length: steps + 1 }, (_, step) =>
      this.camera.cellAt({
        x: fromPixel.x + (right * step) / steps,
        y: fromPixel.y + (down * step) / steps,
      }),
    );
    return cells.filter((cell) => this.isOnBoard(cell));
  }

  private stamped(pixel: Point): Point[] {
    const centre = this.line(pixel, pixel)[0];
    if (!centre || !this.run) return [];
    const { grid, width, height } = this.run.info;
    // Across a twisted or shifted edge, a stamp is cut off instead.
    const wraps = /^T\d+,\d+$/.test(grid);
    const wrap = (value: number, side: number) =>
      wraps && side ? ((value % side) + side) % side : value;
    const cells = this.stamp.map(({ x, y }) => ({
      x: wrap(centre.x + x, width),
      y: wrap(centre.y + y, height),
    }));
    return cells.filter((cell) => this.isOnBoard(cell));
  }

  /** One cell off a finite board would have the whole edit refused. */
  private isOnBoard({ x, y }: Point): boolean {
    const { width = 0, height = 0 } = this.run?.info ?? {};
    return (!width || (x >= 0 && x < width)) && (!height || (y >= 0 && y < height));
  }
}
