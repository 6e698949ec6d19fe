import type { Point } from "../model/marks";
import type { Camera } from "./camera";
import type { Pen } from "./pen";

/** A finger that has gone this far when a second one lands was drawing, and not starting a pinch. */
const STROKE_PIXELS = 60;

const pointOf = (event: MouseEvent): Point => ({ x: event.offsetX, y: event.offsetY });
const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);

/** One pointer draws or pans, two pinch, and the wheel zooms. */
export function bindGestures(canvas: HTMLCanvasElement, camera: Camera, pen: Pen): void {
  const pointers = new Map<number, Point>();
  /** How far the pen has moved since it was lowered. Undefined while it is up. */
  let drawn: number | undefined;

  canvas.addEventListener("pointerdown", (event) => {
    const point = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, point);
    if (drawn !== undefined && drawn > STROKE_PIXELS && pen.tool !== "place") pen.lift();
    else if (drawn !== undefined) pen.abandon();
    drawn = pen.isReady && pointers.size === 1 && event.button === 0 ? 0 : undefined;
    // A finger may be the first of a pinch, so its marks wait until it lifts.
    if (drawn !== undefined) pen.lower(camera.cellAt(point), event.pointerType === "touch");
  });

  canvas.addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    if (pen.isReady && pointers.size < 2) pen.moveTo(camera.cellAt(to));
    if (!from) return;
    pointers.set(event.pointerId, to);
    if (drawn !== undefined) return void (drawn += distance(from, to));
    camera.pan((to.x - from.x) / pointers.size, (to.y - from.y) / pointers.size);
    const other = [...pointers.values()].find((point) => point !== to);
    if (other && distance(from, other) > 0) {
      const middle = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
      camera.zoom(distance(to, other) / distance(from, other), middle);
    }
  });

  for (const type of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(type, () => {
      if (drawn !== undefined) pen.lift();
      drawn = undefined;
    });
  }
  canvas.addEventListener("pointerleave", () => pen.isByKeyboard || pen.moveTo());
  canvas.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));

  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as small turns of the wheel with Ctrl held.
      camera.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), pointOf(event));
    },
    { passive: false },
  );
}
