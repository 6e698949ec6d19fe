import { element, onClick, onSubmit, setText } from "../dom";
import { type Fate, FateKind } from "../generated/life/v1/fate_pb";
import { Encoding } from "../generated/life/v1/frame_pb";
import type { Growth } from "../generated/life/v1/object_pb";
import { textOf } from "../server/cells";
import type { Connection } from "../server/connection";
import { ruleWithoutGrid } from "../server/info";
import { PrivateRun } from "../server/private-run";
import type { Run } from "../server/run";
import { attempt, showError } from "./notices";
import { clearObjects, showObjects } from "./objects";

const LAST_GENERATION = 2n ** 63n - 1n;

function sentence({
  kind,
  generation = 0n,
  population = 0n,
  period,
  dx,
  dy,
  escapingShips,
}: Fate): string {
  const [when, cells] = [
    `generation ${generation.toLocaleString()}`,
    `${population.toLocaleString()} cells`,
  ];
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
      return `It has not settled by ${when}, when it has ${cells}.`;
  }
}

function growthSentence({ period, cellsPerPeriod, proved }: Growth): string {
  return proved
    ? `It is a gun of period ${period}, and gains ${cellsPerPeriod} cells in each.`
    : `So far it has gained ${cellsPerPeriod} cells every ${period} generations.`;
}

async function save(run: Run): Promise<void> {
  const parts = await run.wholeFrame(Encoding.RLE);
  const href = URL.createObjectURL(new Blob([textOf(parts)], { type: "text/plain" }));
  const download = `generation-${parts[0]?.generation}.rle`;
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

export function clearFate(): void {
  setText("fate", "");
  clearObjects();
}

/** What can be asked of the board on screen. */
export function bindBoardPanel(
  currentRun: () => Run | undefined,
  connection: () => Connection,
  openObject: (apgcode: string, rule: string) => void,
): void {
  const withRun = (work: (run: Run) => Promise<void>) => () => {
    const run = currentRun();
    if (run) void attempt(work(run), run.signal);
  };
  onClick("save", withRun(save));
  onClick(
    "analyze",
    withRun(async (run) => {
      clearFate();
      const { fate, objects, growth, note } = await connection().life.identify(
        { board: await run.snapshot() },
        { signal: run.signal },
      );
      const verdict = growth ? growthSentence(growth) : fate && sentence(fate);
      setText("fate", `${verdict ?? ""}${note && ` Note: ${note}.`}`);
      const rule = ruleWithoutGrid(run.info);
      await showObjects(
        growth?.emits ?? objects,
        (apgcode) => openObject(apgcode, rule),
        connection(),
        run.signal,
      );
    }),
  );
  onSubmit("board-form", () => {
    const [run, generation] = [
      currentRun(),
      BigInt(element("go-to", HTMLInputElement).value.replace(/\D/g, "")),
    ];
    if (generation > LAST_GENERATION) showError("Generations stay below 2^63.");
    else if (run instanceof PrivateRun) run.goTo(generation);
  });
}
