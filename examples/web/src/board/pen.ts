import type { BoardInfo } from "../generated/life/v1/frame_pb";
import type { SharedRun } from "../server/shared-run";
import type { Camera, Point } from "./camera";

export type Tool = "move" | "draw" | "erase";

interface Mark extends Point {
  isAlive: boolean;
}

/** Turns strokes into edits. Fires `change` when its pending marks change. */
export class Pen extends EventTarget {
  tool: Tool = "move";
  private target?: { run: SharedRun; info?: BoardInfo };
  private readonly unsent = new Map<string, Mark>();
  private inFlight: Mark[] = [];

  constructor(private readonly camera: Camera) {
    super();
  }

  /** Cells smaller than a pixel cannot be aimed at. */
  get isReady(): boolean {
    return this.target !== undefined && this.tool !== "move" && this.camera.scale >= 1;
  }

  /** Marks that the server has not confirmed yet. */
  get pending(): Mark[] {
    return [...this.inFlight, ...this.unsent.values()];
  }

  aimAt(run?: SharedRun, info?: BoardInfo): void {
    this.target = run && { run, info };
    this.unsent.clear();
  }

  /** Marks every cell between two points of the screen. */
  stroke(fromPixel: Point, toPixel: Point): void {
    if (!this.isReady) return;
    const [from, to] = [this.camera.toBoard(fromPixel), this.camera.toBoard(toPixel)];
    const steps = Math.ceil(Math.max(Math.abs(to.x - from.x), Math.abs(to.y - from.y), 1));
    for (let step = 0; step <= steps; step++) {
      const x = Math.floor(from.x + ((to.x - from.x) * step) / steps);
      const y = Math.floor(from.y + ((to.y - from.y) * step) / steps);
      if (this.isOnBoard(x, y))
        this.unsent.set(`${x},${y}`, { x, y, isAlive: this.tool === "draw" });
    }
    this.dispatchEvent(new Event("change"));
    if (this.inFlight.length === 0) void this.send();
  }

  /** One cell off a finite board would have the whole edit refused. */
  private isOnBoard(x: number, y: number): boolean {
    const info = this.target?.info;
    return !info?.width || (x >= 0 && y >= 0 && x < info.width && y < info.height);
  }

  /** Marks made while one edit is on its way go together in the next. */
  private async send(): Promise<void> {
    while (this.target && this.unsent.size > 0) {
      this.inFlight = [...this.unsent.values()];
      this.unsent.clear();
      const points = (isAlive: boolean) => {
        const marks = this.inFlight.filter((mark) => mark.isAlive === isAlive);
        return { x: marks.map(({ x }) => BigInt(x)), y: marks.map(({ y }) => BigInt(y)) };
      };
      await this.target.run.edit({ setCells: points(true), clearCells: points(false) });
      this.inFlight = [];
      this.dispatchEvent(new Event("change"));
    }
  }
}
