// The board on screen, under another rule or with other edges.

import { Encoding } from "lifestream";
import type { BoardInit } from "./model/document";
import { listsOf } from "./model/marks";
import { boardWith, namesGrid, type Setup, sizeOf } from "./model/recipe";
import { tableOf } from "./model/tables";
import { OUTLINE, pointsOf } from "./server/cells";
import { hasAllEdges, ruleWithoutGrid } from "./server/info";
import type { Run } from "./server/run";

const MAX_LISTED_CELLS = 100_000n;

/** Macrocell text suits only rules of its own family, so it is kept for patterns that need it. */
async function portableSnapshot(run: Run): Promise<BoardInit> {
  if (hasAllEdges(run.info) || (await run.read(OUTLINE)).population > MAX_LISTED_CELLS)
    return run.snapshot();
  return (await run.read({ encoding: Encoding.POINTS })).toBoard();
}

/** Cells stay in place if they can, and are otherwise centred. It fails if they cannot fit. */
export async function reshape(run: Run, setup: Setup): Promise<BoardInit> {
  const { info } = run;
  const [board, rule] = [await portableSnapshot(run), setup.rule || ruleWithoutGrid(info)];
  const ruleFile = setup.rule ? tableOf(rule) : board.ruleFile || tableOf(rule);
  if (!setup.topology && !namesGrid(rule))
    return { ...board, ruleFile, rule: rule + info.rule.slice(ruleWithoutGrid(info).length) };

  const [shaped, size] = [{ ...board, ...boardWith({ ...setup, rule, ruleFile }) }, sizeOf(setup)];
  if (!size.width && !size.height) return shaped;
  const cells = await run.read({ encoding: Encoding.POINTS, bounds: true });
  const { x = 0n, y = 0n, width = 0n, height = 0n } = cells.bounds ?? {};
  const place = (first: bigint, span: bigint, side: number) => {
    if (side && span > side)
      throw new Error(
        `Some cells would fall off: the pattern is ${width}×${height}. The board stays as it was.`,
      );
    const fits = !side || (first >= 0n && first + span <= side);
    return fits ? first : (BigInt(side) - span) / 2n;
  };
  const [left, top] = [place(x, width, size.width), place(y, height, size.height)];
  const value = listsOf(pointsOf(cells, { x, y }), { x: left, y: top });
  return { ...shaped, generation: cells.generation, cells: { case: "points", value } };
}
