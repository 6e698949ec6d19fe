import { type BoardInfo, type Frame, Topology } from "lifestream";
import type { Camera } from "../board/camera";
import { element, setText } from "../dom";
import { hasAllEdges, ruleWithoutGrid } from "../server/info";
import { Plot } from "./plot";

const compact = new Intl.NumberFormat(undefined, { notation: "compact" });

function describe(info: BoardInfo): string {
  const { topology, width, height, grid } = info;
  const rule = ruleWithoutGrid(info).replace(/^(MAP.{8}).+/, "$1…");
  if (topology === Topology.OTHER) return `${rule} · ${grid}`;
  if (topology === Topology.INFINITE) return `${rule} · plane`;
  return `${rule} · ${width}×${height}${topology === Topology.TORUS ? " torus" : ""}`;
}

/** The figures over the board. */
export class Readout {
  private readonly plot = new Plot(element("plot", HTMLCanvasElement));

  /** Only then does the population count the cells that differ from the background. */
  private isEndless = true;

  constructor(camera: Camera) {
    camera.addEventListener("change", () => {
      const { scale } = camera;
      setText(
        "scale",
        scale >= 1 ? `${compact.format(scale)} px/cell` : `${compact.format(1 / scale)} cells/px`,
      );
    });
  }

  reset(info?: BoardInfo): void {
    for (const id of ["generation", "population"]) setText(id, "–");
    setText("board-kind", info ? describe(info) : "");
    this.isEndless = !hasAllEdges(info);
    this.plot.clear();
  }

  show({ generation, population, backgroundAlive }: Frame): void {
    setText("population-name", backgroundAlive && this.isEndless ? "Dead cells" : "Population");
    setText("generation", generation.toLocaleString());
    setText("population", population.toLocaleString());
    this.plot.add(generation, population);
  }
}
