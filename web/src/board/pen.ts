import { newId } from "lifestream";
import { isOnGrid, nearestOn, wrap } from "../model/grid";
import {
  type Box,
  boxAround,
  isInside,
  type Mark,
  marksOf,
  keyOf,
  type Point,
} from "../model/marks";
import { attempt, showNotice } from "../panels/notices";
import { plainly } from "../server/errors";
import { gridOf } from "../server/info";
import { PrivateRun } from "../server/private-run";
import type { Run } from "../server/run";
import { type Camera, MIN_PIXELS_PER_BIT } from "./camera";
import { move } from "./selection";
import { Stamp } from "./stamp";

export const TOOLS = ["move", "draw", "erase", "place", "select"] as const;
export type Tool = (typeof TOOLS)[number];

/** One press of a pointer, or of the keyboard's cursor. */
interface Press {
  id: string;
  first: Point;
  marked: Set<string>;
  /** Marks that wait for the press to end. Undefined if they are drawn at once. */
  held?: Mark[];
  /** The selection that is being dragged, where it was. */
  grabbed?: Box;
}

/** Applies the chosen tool to cells. Fires `change` when there is something new to paint. */
export class Pen extends EventTarget {
  readonly stamp = new Stamp();
  tool: Tool = "move";
  run?: Run;
  /** The cell under the pointer or the keyboard's cursor. */
  cursor?: Point;
  isByKeyboard = false;
  selection?: Box;
  private press?: Press;
  private chosenState = 1;

  constructor(private readonly camera: Camera) {
    super();
    this.stamp.addEventListener("change", () => this.changed());
  }

  /** Cells that share a pixel cannot be aimed at. */
  get isReady(): boolean {
    return (
      this.run !== undefined && this.tool !== "move" && this.camera.scale >= MIN_PIXELS_PER_BIT
    );
  }

  /** The state that Draw gives. */
  get state(): number {
    return Math.min(this.chosenState, this.highestState);
  }

  /** Marks that the server has not confirmed, and the stamp as it would land. */
  get tentative(): Point[] {
    const isAiming = this.isReady && this.tool === "place";
    const preview = isAiming && this.cursor ? this.stamped(this.cursor) : [];
    return [...marksOf(this.run?.pending ?? []), ...(this.press?.held ?? []), ...preview];
  }

  /** With no run, nothing can be drawn. */
  aimAt(run?: Run): void {
    if (run !== this.run) this.press = this.selection = this.cursor = undefined;
    this.run = run;
    this.changed();
  }

  choose(tool: Tool): void {
    this.tool = tool;
    this.deselect();
  }

  chooseState(state: number): void {
    this.chosenState = Math.min(Math.max(Math.round(state), 1), this.highestState);
    this.changed();
  }

  deselect(): void {
    this.press = this.selection = undefined;
    this.changed();
  }

  /** With `holdsMarks`, nothing is drawn until `lift`. */
  lower(cell: Point, holdsMarks = false): void {
    const grabbed = this.selection && isInside(cell, this.selection) ? this.selection : undefined;
    const held = holdsMarks ? [] : undefined;
    [this.press, this.cursor] = [
      { id: newId(), first: cell, marked: new Set(), held, grabbed },
      cell,
    ];
    if (this.tool === "select" && this.run instanceof PrivateRun && !this.run.clock.paused)
      this.run.setClock({ paused: true });
    this.moveTo(cell, this.isByKeyboard);
  }

  /** With no cell, the pointer has left the board. */
  moveTo(cell?: Point, isByKeyboard = false): void {
    const [from, { press, tool }] = [this.cursor, this];
    [this.cursor, this.isByKeyboard] = [cell, isByKeyboard];
    if (press && cell && tool === "select") {
      const { first, grabbed } = press;
      this.selection = grabbed
        ? { ...grabbed, x: grabbed.x + cell.x - first.x, y: grabbed.y + cell.y - first.y }
        : boxAround([first, cell]);
    } else if (press && cell && tool !== "place") this.mark(press, this.line(from ?? cell, cell));
    this.changed();
  }

  lift(): void {
    const { press, run, cursor, selection } = this;
    this.press = undefined;
    if (!press || !run) return;
    if (press.held?.length) run.draw({ id: press.id, marks: press.held });
    if (this.tool === "place" && cursor)
      void attempt(this.place(run, cursor, press.id), run.signal);
    if (press.grabbed && selection) void this.moveSelection(run, press.grabbed, selection);
    this.changed();
  }

  /** Forgets a press that turned out to be the start of a pinch. */
  abandon(): void {
    if (this.tool === "select") this.selection = this.press?.grabbed;
    this.press = this.cursor = undefined;
    this.changed();
  }

  /** The cursor begins in the middle of the screen. With `draws`, it marks the cells that it passes. */
  moveCursor(by: Point, draws: boolean): void {
    const from = this.cursorOnScreen();
    const to = nearestOn(gridOf(this.run?.info), { x: from.x + by.x, y: from.y + by.y });
    const isStroke = draws && (this.tool === "draw" || this.tool === "erase");
    if (isStroke) this.lower(from);
    this.moveTo(to, true);
    if (isStroke) this.lift();
    this.camera.reveal(to);
  }

  /** A rectangle, or a move of one, takes two presses: one at each end. */
  pressAtCursor(): void {
    if (this.press) return this.lift();
    this.isByKeyboard = true;
    this.lower(this.cursorOnScreen());
    if (this.tool !== "select") this.lift();
  }

  private get highestState(): number {
    return (this.run?.info.states || 2) - 1;
  }

  private cursorOnScreen(): Point {
    const { cursor, camera } = this;
    return nearestOn(
      gridOf(this.run?.info),
      cursor && camera.shows(cursor) ? cursor : camera.middleCell,
    );
  }

  private mark(press: Press, cells: Point[]): void {
    const grid = gridOf(this.run?.info);
    const marks = cells
      .filter((cell) => isOnGrid(grid, cell) && !press.marked.has(keyOf(cell)))
      .map((cell) => ({ ...cell, state: this.tool === "draw" ? this.state : 0 }));
    for (const mark of marks) press.marked.add(keyOf(mark));
    if (press.held) press.held.push(...marks);
    else if (marks.length > 0) this.run?.draw({ id: press.id, marks });
  }

  private async place(run: Run, centre: Point, id: string): Promise<void> {
    const warnings = await this.stamp.loaded;
    const marks = this.stamped(centre);
    if (marks.some(({ state }) => state > this.highestState))
      throw new Error("That pattern has states that this board's rule lacks.");
    if (warnings.length > 0) showNotice(warnings.map(plainly).join(" "));
    if (marks.length > 0 && run === this.run) run.draw({ id, marks });
  }

  private async moveSelection(run: Run, from: Box, to: Box): Promise<void> {
    const by = { x: to.x - from.x, y: to.y - from.y };
    if ((by.x || by.y) && !(await attempt(move(run, from, by), run.signal))) this.selection = from;
    this.changed();
  }

  private line(from: Point, to: Point): Point[] {
    const [right, down] = [to.x - from.x, to.y - from.y];
    // On a hexagonal grid, the cells up and to the right are not neighbours.
    const across = this.camera.isHexagonal ? Math.abs(right - down) : 0;
    const steps = Math.max(Math.abs(right), Math.abs(down), across, 1);
    const middleOf = (step: number) => ({
      x: from.x + 0.5 + (right * step) / steps,
      y: from.y + 0.5 + (down * step) / steps,
    });
    return Array.from({ length: steps + 1 }, (_, step) =>
      this.camera.cellAt(this.camera.toScreen(middleOf(step))),
    );
  }

  /** Cells beyond a dead edge are left out, as the preview shows. */
  private stamped(centre: Point): Mark[] {
    const grid = gridOf(this.run?.info);
    if (!isOnGrid(grid, centre)) return [];
    const cells = this.stamp.around(centre, this.camera.isHexagonal);
    return cells.flatMap((cell) => {
      const place = wrap(grid, cell);
      return place ? { ...place, state: cell.state } : [];
    });
  }

  private changed(): void {
    this.dispatchEvent(new Event("change"));
  }
}
