import type { Client } from "lifestream";
import { TOOLS } from "../board/pen";
import { copy, cut } from "../board/selection";
import type { Stage } from "../board/stage";
import { element, onClick, setShown, setText } from "../dom";
import { attempt, showNotice } from "./notices";
import type { PatternPanel } from "./pattern";

/** Pixels per cell at which a pointer can pick out one cell. */
const DRAWING_SCALE = 6;

/** The choice of tool, and each tool's own buttons. */
export class Tools {
  constructor(
    private readonly stage: Stage,
    private readonly patterns: PatternPanel,
    connection: () => Client,
  ) {
    const { pen, camera } = stage;
    const loadStamp = () => this.isPlacing && pen.stamp.load(patterns.pattern, connection());
    patterns.addEventListener("change", loadStamp);
    for (const tool of TOOLS) {
      onClick(`tool-${tool}`, () => {
        pen.choose(tool);
        if (tool !== "move") camera.zoom(Math.max(1, DRAWING_SCALE / camera.scale));
        loadStamp();
        if (tool === "place") void attempt(pen.stamp.loaded);
      });
    }
    onClick("turn", () => pen.stamp.turn());
    onClick("mirror", () => pen.stamp.mirror());
    onClick("copy", () => void attempt(this.take(copy)));
    onClick("cut", () => void attempt(this.take(cut)));
    pen.addEventListener("change", () => {
      const { selection, cursor, isByKeyboard } = pen;
      for (const id of ["copy", "cut"]) setShown(id, selection !== undefined);
      setText("cursor", isByKeyboard && cursor ? stage.describe(cursor) : "");
    });
  }

  get isPlacing(): boolean {
    return this.stage.pen.tool === "place" && !element("drawing").hidden;
  }

  /** A page served over plain HTTP has no clipboard, so the cells also go into the Pattern box. */
  private async take(how: typeof copy): Promise<void> {
    const { run, selection } = this.stage.pen;
    if (!run || !selection) return;
    const pattern = await how(run, selection);
    this.patterns.show({ pattern });
    const isCopied = await (async () => navigator.clipboard.writeText(pattern))().then(
      () => true,
      () => false,
    );
    showNotice(`The cells are in the Pattern box${isCopied ? " and on the clipboard" : ""}.`);
  }
}
