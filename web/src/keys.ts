import { element, isField } from "./dom";

/** The button that each key presses, if that button is there. */
const BUTTONS: Record<string, string> = {
  " ": "play",
  n: "step",
  b: "back",
  r: "restart",
  f: "fit",
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
  t: "turn",
  m: "mirror",
  z: "undo",
};

const PAN_PIXELS = 60;
const PANS: Record<string, [number, number]> = {
  ArrowLeft: [PAN_PIXELS, 0],
  ArrowRight: [-PAN_PIXELS, 0],
  ArrowUp: [0, PAN_PIXELS],
  ArrowDown: [0, -PAN_PIXELS],
};

/** Keys work anywhere on the page, except where a control has its own use for them. */
export function bindKeys(pan: (rightPixels: number, downPixels: number) => void): void {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
    if (isShortcut || isField(target)) return;
    const [id, offset] = [BUTTONS[key], PANS[key]];
    const isOn = (selector: string) => target instanceof Element && target.matches(selector);
    if (offset && !isOn("input")) pan(...offset);
    else if (!id || !element(id).checkVisibility()) return;
    else if (key === " " && isOn("button, summary")) return;
    else element(id).click();
    event.preventDefault();
  });
  // After a click, space should not press the same button again.
  addEventListener("click", ({ target, detail }) => {
    if (detail > 0 && target instanceof Element) target.closest("button")?.blur();
  });
}
