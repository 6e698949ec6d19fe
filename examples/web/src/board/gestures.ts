import type { Camera, Point } from "./camera";
import type { Pen } from "./pen";

const KEY_PAN_PIXELS = 60;
export const ZOOM_STEP = 1.6;

const pointOf = (event: MouseEvent): Point => ({ x: event.offsetX, y: event.offsetY });
const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);

/** One pointer draws or pans, two pinch, the wheel zooms, and keys do the same. */
export function bindGestures(canvas: HTMLCanvasElement, camera: Camera, pen: Pen): void {
  const pointers = new Map<number, Point>();
  let isDrawing = false;

  canvas.addEventListener("pointerdown", (event) => {
    const point = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, point);
    isDrawing = pen.isReady && pointers.size === 1 && event.button === 0;
    // A finger may be the first of a pinch, so it leaves no mark until it moves or lifts.
    if (isDrawing && event.pointerType !== "touch") pen.stroke(point, point);
  });

  canvas.addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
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

  const keys: Record<string, () => void> = {
    ArrowLeft: () => camera.pan(KEY_PAN_PIXELS, 0),
    ArrowRight: () => camera.pan(-KEY_PAN_PIXELS, 0),
    ArrowUp: () => camera.pan(0, KEY_PAN_PIXELS),
    ArrowDown: () => camera.pan(0, -KEY_PAN_PIXELS),
    "+": () => camera.zoom(ZOOM_STEP),
    "=": () => camera.zoom(ZOOM_STEP),
    "-": () => camera.zoom(1 / ZOOM_STEP),
  };
  canvas.addEventListener("keydown", (event) => {
    const action = keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}
