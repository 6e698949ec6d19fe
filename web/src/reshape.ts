// The board on screen, under another rule or with other edges.

import { Encoding } from "lifestream";
import type { BoardInit } from "./model/document";
import { boardWith, namesGrid, type Setup, sizeOf } from "./model/recipe";
import { pointsOf } from "./server/cells";
import { ruleWithoutGrid } from "./server/info";
import type { Run } from "./server/run";

/** Cells stay in place if they can, and are otherwise centred. It fails if they cannot fit. */
export async function reshape(run: Run, setup: Setup): Promise<BoardInit> {
  const { info } = run;
  const [board, rule] = [await run.snapshot(), setup.rule || ruleWithoutGrid(info)];
  if (!setup.topology && !namesGrid(rule))
    return { ...board, rule: rule + info.rule.slice(ruleWithoutGrid(info).length) };

  const [shaped, size] = [{ ...board, ...boardWith({ ...setup, rule }) }, sizeOf(setup)];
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
  const points = pointsOf(cells, { x, y });
  const value = {
    x: points.map(({ x }) => left + BigInt(x)),
    y: points.map(({ y }) => top + BigInt(y)),
  };
  return { ...shaped, generation: cells.generation, cells: { case: "points", value } };
}
