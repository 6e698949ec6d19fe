import type { Frame } from "lifestream";
import { element, onClick } from "../dom";
import type { Box, Point } from "../model/marks";
import { boxOf } from "../server/cells";
import { hasAllEdges, hasStates, isHexagonal } from "../server/info";
import type { Run } from "../server/run";
import { Ages } from "./ages";
import { Camera } from "./camera";
import { bindGestures } from "./gestures";
import { Painter } from "./painter";
import { Pen } from "./pen";

/** In a session a new viewport takes a new stream, so a long drag asks only this often. */
const VIEW_INTERVAL_MS = 150;
const ZOOM_STEP = 1.6;

/** The board on screen. It keeps the run's stream aimed where the camera looks. */
export class Stage {
  readonly camera = new Camera();
  private readonly ages = new Ages();
  readonly pen = new Pen(this.camera);
  private readonly canvas = element("board", HTMLCanvasElement);
  private readonly painter = new Painter(this.canvas, this.camera, this.pen, this.ages);
  private run?: Run;
  private life?: Box;
  private isViewDue = false;

  constructor() {
    const { camera, canvas, pen } = this;
    bindGestures(canvas, camera, pen);
    new ResizeObserver(() => camera.resize(canvas.clientWidth, canvas.clientHeight)).observe(
      canvas,
    );
    camera.addEventListener("change", () => this.askForView());
    onClick("zoom-in", () => camera.zoom(ZOOM_STEP));
    onClick("zoom-out", () => camera.zoom(1 / ZOOM_STEP));
    onClick("fit", () => this.fit());
  }

  /** With no run, the stage is empty. */
  present(run?: Run, frame?: Frame): void {
    const info = frame?.info;
    [this.run, this.life] = [run, frame?.bounds && boxOf(frame.bounds)];
    this.camera.isHexagonal = isHexagonal(info);
    this.painter.reset(info);
    this.camera.resize(this.canvas.clientWidth, this.canvas.clientHeight);
    this.fit();
    run?.look(this.camera.view());
    if (run) this.canvas.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  show(frame: Frame, zoom: number, hasJumped = false): void {
    this.life = frame.bounds && boxOf(frame.bounds);
    if (hasJumped) this.painter.reset(this.run?.info);
    this.painter.show(frame, zoom);
    if (hasJumped && this.life && !this.camera.showsPartOf(this.life)) this.fit();
    // The board must hold still under a pen.
    if (this.life && !hasAllEdges(this.run?.info) && this.pen.tool === "move")
      this.camera.follow(this.life, this.room(this.life));
  }

  /** For a screen reader. */
  describe({ x, y }: Point): string {
    const [place, value] = [`Column ${x}, row ${y}`, this.ages.at(x, y)];
    if (hasStates(this.run?.info)) return `${place}: state ${value & 0xff}`;
    return `${place}: ${value > 0 ? "alive" : "dead"}`;
  }

  /** Shows each axis whole if it ends, and else all that lives along it. */
  private fit(): void {
    const { width = 0, height = 0 } = this.run?.info ?? {};
    const cells = {
      x: 0,
      y: 0,
      width: 0,
      height: 0,
      ...this.life,
      ...(width && { x: 0, width }),
      ...(height && { y: 0, height }),
    };
    this.camera.fit(cells, this.room(cells));
  }

  /** The part of the screen that no control covers: beside the figures or below them, whichever suits `cells`. */
  private room(cells: Box): Box {
    const screen = this.canvas.getBoundingClientRect();
    const [figures, dock, zoom] = ["readout", "dock", "zoom"].map((id) =>
      element(id).getBoundingClientRect(),
    ) as [DOMRect, DOMRect, DOMRect];
    const [bottom, isZoomOnTop] = [
      (dock.height ? dock.top : screen.bottom) - screen.top,
      zoom.top < figures.bottom,
    ];
    const top = Math.max(figures.bottom, isZoomOnTop ? zoom.bottom : 0) - screen.top;
    const below = {
      x: 0,
      y: top,
      width: isZoomOnTop ? screen.width : zoom.left - screen.left,
      height: bottom - top,
    };
    const beside = { x: 0, y: 0, width: figures.left - screen.left, height: bottom };
    const scale = ({ width, height }: Box) =>
      Math.min(width / (cells.width || 1), height / (cells.height || 1));
    return scale(beside) >= scale(below) ? beside : below;
  }

  private askForView(): void {
    if (this.isViewDue) return;
    this.isViewDue = true;
    setTimeout(() => {
      this.isViewDue = false;
      this.run?.look(this.camera.view());
    }, VIEW_INTERVAL_MS);
  }
}
