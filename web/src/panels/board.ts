import { Encoding } from "lifestream";
import type { Boards } from "../boards";
import { element, onClick, onSubmit } from "../dom";
import { LAST_GENERATION, parseGeneration } from "../model/generation";
import type { Run } from "../server/run";
import { attempt, showError } from "./notices";

async function save(run: Run): Promise<void> {
  const frame = await run.read({ encoding: Encoding.RLE });
  const href = URL.createObjectURL(new Blob([frame.text()], { type: "text/plain" }));
  const download = `generation-${frame.generation}.rle`;
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

/** Saving the board on screen, and going to a generation. */
export function bindBoardPanel(boards: Boards): void {
  onClick("save", () => {
    if (boards.current) void attempt(save(boards.current), boards.current.signal);
  });
  onClick("cancel", () => boards.private?.cancel());
  onSubmit("board-form", () => {
    const generation = parseGeneration(element("go-to", HTMLInputElement).value);
    if (generation === undefined)
      return showError(new Error("Write a whole number, such as 1000, 1e6 or 10^6."));
    if (generation > LAST_GENERATION) return showError(new Error("Generations stay below 2^63."));
    boards.private?.goTo(generation);
    // On a phone, the board is above the form.
    element("board").scrollIntoView({ block: "nearest" });
  });
}
