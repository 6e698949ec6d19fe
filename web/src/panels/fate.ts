import { type Client, type Fate, FateKind, type Growth } from "lifestream";
import type { Boards } from "../boards";
import { onClick, setShown, setText } from "../dom";
import type { Recipe } from "../model/recipe";
import { plainly } from "../server/errors";
import { ruleWithoutGrid } from "../server/info";
import type { Run } from "../server/run";
import { attempt } from "./notices";
import { clearObjects, showObjects } from "./objects";

/** The server looks only forward from the generation `asked`, so a fate found there may be older. */
function sentence(fate: Fate, asked: bigint): string {
  const { kind, generation = 0n, population = 0n, period, dx, dy, escapingShips } = fate;
  const mayBeOlder = generation === asked && asked > 0n;
  const when = `generation ${generation.toLocaleString()}${mayBeOlder ? " or earlier" : ""}`;
  const cells = `${population.toLocaleString()} cells`;
  switch (kind) {
    case FateKind.EXTINCT:
      return `It is empty from ${when}.`;
    case FateKind.STILL:
      return `It is still from ${when}, with ${cells}.`;
    case FateKind.OSCILLATING:
      return `It oscillates with period ${period} from ${when}.`;
    case FateKind.MOVING:
      return `It moves by (${dx}, ${dy}) every ${period} generations from ${when}.`;
    case FateKind.ESCAPING:
      return `It settles at ${when} with ${cells}: a core of period ${period}, and ${escapingShips} escaping ship${escapingShips === 1 ? "" : "s"}.`;
    default:
      return `It has not settled by generation ${generation.toLocaleString()}, when it has ${cells}.`;
  }
}

function growthSentence({ period, cellsPerPeriod, proved, apgcode, name, speed }: Growth): string {
  const gain = `${cellsPerPeriod} cells every ${period} generations`;
  if (!proved) return `So far it has gained ${gain}.`;
  if (!apgcode) return `It gains ${gain} for ever.`;
  const kind = name || (speed ? "puffer" : "gun");
  return `It is a ${kind} of period ${period}, and gains ${cellsPerPeriod} cells in each.`;
}

/** How it ends. The list of objects stays while the user opens them, and comes back with its board. */
export class FatePanel {
  private study?: { boardId: string; verdict: string; objectIds: Set<string> };
  private studying = new AbortController();

  constructor(
    private readonly boards: Boards,
    private readonly connection: () => Client,
    private readonly onOpen: (recipe: Recipe) => void,
  ) {
    onClick("analyze", () => {
      this.clear();
      const [run, { signal }] = [boards.current, this.studying];
      if (run) void attempt(this.analyze(run, signal), AbortSignal.any([signal, run.signal]));
    });
  }

  clear(): void {
    this.studying.abort();
    [this.study, this.studying] = [undefined, new AbortController()];
    clearObjects();
    this.showFor();
  }

  showFor(run?: Run): void {
    const [{ study }, id] = [this, run?.boardId ?? ""];
    const [isOwn, isObject] = [study?.boardId === id, study?.objectIds.has(id) ?? false];
    const other = isObject ? "The objects of the board that you asked about:" : "";
    setText("fate", study && isOwn ? study.verdict : other);
    setShown("objects", isOwn || isObject);
  }

  private async analyze(run: Run, signal: AbortSignal): Promise<void> {
    const [board, connection] = [await run.origin(), this.connection()];
    const { fate, objects, growth, note } = await connection.identify(board, { signal });
    const asked = board.generation ?? run.firstGeneration;
    const found = growth ? growthSentence(growth) : fate ? sentence(fate, asked) : "";
    const verdict = note ? `${found} ${plainly(note)}` : found;
    this.study = { boardId: run.boardId, verdict, objectIds: new Set() };
    this.showFor(this.boards.current);
    const open = (pattern: string) => void this.open({ pattern, rule: ruleWithoutGrid(run.info) });
    await showObjects(growth?.emits ?? objects, open, connection, signal);
  }

  private async open(recipe: Recipe): Promise<void> {
    if (!(await this.boards.run(recipe))) return;
    this.study?.objectIds.add(this.boards.current?.boardId ?? "");
    this.showFor(this.boards.current);
    this.onOpen(recipe);
  }
}
