import type { Camera, Point } from "./camera";
import type { Pen } from "./pen";

const pointOf = (event: MouseEvent): Point => ({ x: event.offsetX, y: event.offsetY });
const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);

/** One pointer draws or pans, two pinch, and the wheel zooms. */
export function bindGestures(canvas: HTMLCanvasElement, camera: Camera, pen: Pen): void {
  const pointers = new Map<number, Point>();
  let isDrawing = false;

  canvas.addEventListener("pointerdown", (event) => {
    const point = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, point);
    isDrawing = pen.isReady && pointers.size === 1 && event.button === 0;
    if (isDrawing) pen.begin();
    // A finger may be the first of a pinch, so it leaves no mark until it moves or lifts.
    if (isDrawing && event.pointerType !== "touch") pen.stroke(point, point);
  });

  canvas.addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    pen.hover(to);
    if (!from) return;
    pointers.set(event.pointerId, to);
    if (isDrawing) return pen.stroke(from, to);
    camera.pan((to.x - from.x) / pointers.size, (to.y - from.y) / pointers.size);
    const other = [...pointers.values()].find((point) => point !== to);
    if (other && distance(from, other) > 0) {
      const middle = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
      camera.zoom(distance(to, other) / distance(from, other), middle);
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    if (isDrawing && event.pointerType === "touch") pen.stroke(pointOf(event), pointOf(event));
  });
  canvas.addEventListener("pointerleave", () => pen.hover());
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
