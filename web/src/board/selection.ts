// What can be done to the cells in a rectangle. Each change is one stroke, so one Undo takes it back.

import { Encoding, newId } from "lifestream";
import { wrap } from "../model/grid";
import type { Box, Mark, Point } from "../model/marks";
import { pointsOf, viewOf } from "../server/cells";
import { gridOf } from "../server/info";
import type { Run } from "../server/run";
import { MAX_STAMP_CELLS } from "./stamp";

async function liveCells(run: Run, box: Box): Promise<Mark[]> {
  if (!run.clock.paused) throw new Error("Pause the board to cut or move cells.");
  const { actionCount } = run;
  const cells = pointsOf(await run.read(viewOf(box)));
  if (run.actionCount !== actionCount)
    throw new Error("The board changed before the cells could be taken. Try again.");
  if (cells.length > MAX_STAMP_CELLS)
    throw new Error(`At most ${MAX_STAMP_CELLS.toLocaleString()} cells can be cut or moved.`);
  return cells;
}

const erased = (cell: Point): Mark => ({ ...cell, state: 0 });

/** As RLE. */
export async function copy(run: Run, box: Box): Promise<string> {
  return (await run.read(viewOf(box, Encoding.RLE))).text();
}

export async function cut(run: Run, box: Box): Promise<string> {
  const [text, cells] = [await copy(run, box), await liveCells(run, box)];
  if (cells.length > 0) run.draw({ id: newId(), marks: cells.map(erased) });
  return text;
}

export async function move(run: Run, box: Box, by: Point): Promise<void> {
  const [cells, grid] = [await liveCells(run, box), gridOf(run.info)];
  const moved = cells.map(({ x, y, state }) => {
    const cell = wrap(grid, { x: x + by.x, y: y + by.y });
    if (!cell) throw new Error("Some cells would fall off the board, so none was moved.");
    return { ...cell, state };
  });
  if (cells.length > 0) run.draw({ id: newId(), marks: [...cells.map(erased), ...moved] });
}
