import type { Client } from "lifestream";
import { orient, type Orientation } from "../model/grid";
import type { Mark, Point } from "../model/marks";
import { readPattern } from "../server/pattern";

export const MAX_STAMP_CELLS = 50_000;

/** The pattern that the place tool holds, and how it is turned. Fires `change`. */
export class Stamp extends EventTarget {
  /** Resolves to the server's warnings once the cells are known, or fails with the reason. */
  loaded = Promise.resolve<string[]>([]);
  private text?: string;
  private cells: Mark[] = [];
  private orientation: Orientation = { turns: 0, isMirrored: false };
  private loading?: AbortController;

  load(text: string, connection: Client): void {
    if (text === this.text) return;
    this.loading?.abort();
    [this.text, this.loading] = [text, new AbortController()];
    this.setCells([]);
    this.loaded = this.read(text, connection, this.loading.signal);
    // Half-typed text is no error until the user tries to place it.
    this.loaded.catch(() => undefined);
  }

  turn(): void {
    this.orientation.turns++;
    this.setCells(this.cells);
  }

  mirror(): void {
    const { turns, isMirrored } = this.orientation;
    this.orientation = { turns: -turns, isMirrored: !isMirrored };
    this.setCells(this.cells);
  }

  around(centre: Point, isHexagonal: boolean): Mark[] {
    return this.cells.map((cell) => {
      const { x, y } = orient(cell, this.orientation, isHexagonal);
      return { x: centre.x + x, y: centre.y + y, state: cell.state };
    });
  }

  private setCells(cells: Mark[]): void {
    this.cells = cells;
    this.dispatchEvent(new Event("change"));
  }

  private async read(text: string, connection: Client, signal: AbortSignal): Promise<string[]> {
    if (!text.trim()) throw new Error("Choose a pattern to place, or type one in the Pattern box.");
    const pattern = await readPattern(text, connection, signal);
    signal.throwIfAborted();
    if (!pattern) throw new Error("That pattern has no live cells.");
    const { cells, width, height, warnings } = pattern;
    if (cells.length > MAX_STAMP_CELLS)
      throw new Error(`A pattern to place has at most ${MAX_STAMP_CELLS.toLocaleString()} cells.`);
    const [left, top] = [Math.floor(width / 2), Math.floor(height / 2)];
    this.setCells(cells.map(({ x, y, state }) => ({ x: x - left, y: y - top, state })));
    return warnings;
  }
}
