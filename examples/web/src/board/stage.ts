import { element, onClick } from "../dom";
import type { Frame, Rect } from "../generated/life/v1/frame_pb";
import type { Outline, Run } from "../server/run";
import { SharedRun } from "../server/shared-run";
import { Camera } from "./camera";
import { bindGestures, ZOOM_STEP } from "./gestures";
import { Painter } from "./painter";
import { Pen } from "./pen";

/** A new viewport takes a new stream, so a long drag asks only this often. */
const VIEW_INTERVAL_MS = 150;
/** Pixels per cell at which a pointer can pick out one cell. */
const DRAWING_SCALE = 6;

/** The board on screen. It keeps the run's stream aimed where the camera looks. */
export class Stage {
  readonly camera = new Camera();
  private readonly pen = new Pen(this.camera);
  private readonly canvas = element("board", HTMLCanvasElement);
  private readonly painter = new Painter(this.canvas, this.camera, this.pen);
  private run?: Run;
  private bounds?: Rect;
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
    onClick("fit", () => camera.fit(this.bounds));
    for (const tool of ["move", "draw", "erase"] as const) {
      onClick(`tool-${tool}`, () => {
        pen.tool = tool;
        if (tool !== "move") camera.zoom(Math.max(1, DRAWING_SCALE / camera.scale));
      });
    }
  }

  present(run: Run, { info, frame }: Outline): void {
    const session = run instanceof SharedRun ? run : undefined;
    this.run = run;
    this.pen.aimAt(session, info);
    element("tools").hidden = !session;
    this.painter.reset(info);
    this.camera.resize(this.canvas.clientWidth, this.canvas.clientHeight);
    this.camera.fit(frame?.bounds);
    this.canvas.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  show(frame: Frame, zoom: number): void {
    this.bounds = frame.bounds;
    this.painter.show(frame, zoom);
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
