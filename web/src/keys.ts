import type { Stage } from "./board/stage";
import { element, isField } from "./dom";
import type { Point } from "./model/marks";

/** The control that each key presses, if that control is there. */
const CONTROLS: Record<string, string> = {
  " ": "play",
  n: "step",
  b: "back",
  r: "restart",
  f: "fit",
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
  v: "tool-move",
  d: "tool-draw",
  e: "tool-erase",
  p: "tool-place",
  s: "tool-select",
  t: "turn",
  m: "mirror",
  c: "copy",
  x: "cut",
  z: "undo",
};
const WITH_CONTROL_TOO = ["z", "c", "x"];

const PAN_PIXELS = 60;
const ARROWS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** Keys work anywhere on the page, except where a control has its own use for them. */
export function bindKeys({ camera, pen }: Stage): void {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const withControl = event.ctrlKey || event.metaKey;
    if (event.altKey || (withControl && !WITH_CONTROL_TOO.includes(key)) || isField(target)) return;
    const isOn = (selector: string) => target instanceof Element && target.matches(selector);
    const [id, arrow] = [CONTROLS[key], isOn("input") ? undefined : ARROWS[key]];
    const isOnButton = isOn("button, summary");
    if (arrow && pen.isReady) pen.moveCursor(arrow, event.shiftKey);
    else if (arrow) camera.pan(-PAN_PIXELS * arrow.x, -PAN_PIXELS * arrow.y);
    else if (key === "Enter" && !isOnButton && pen.isReady) pen.pressAtCursor();
    else if (key === "[" || key === "]") pen.chooseState(pen.state + (key === "]" ? 1 : -1));
    else if (key === "Escape") pen.deselect();
    else if (!id || !element(id).checkVisibility() || (key === " " && isOnButton)) return;
    else element(id).click();
    if (id?.startsWith("tool-")) element("board").focus();
    event.preventDefault();
  });
  // After a click, space should not press the same button again, nor arrows change the tool.
  addEventListener("click", ({ target, detail }) => {
    if (detail > 0 && target instanceof Element)
      target.closest<HTMLElement>("button, #tools input")?.blur();
  });
}
