import { cssColour } from "../board/palette";
import type { Pen } from "../board/pen";
import { element, setShown } from "../dom";
import { hasStates } from "../server/info";

/** The state that Draw gives. It is a number field, since a rule can have 256. */
export function bindStatePicker(pen: Pen): void {
  const field = element("state", HTMLInputElement);
  const show = () => {
    const info = pen.run?.info;
    setShown("state-picker", hasStates(info));
    if (!info || !hasStates(info)) return;
    field.max = String(info.states - 1);
    element("swatch").style.background = cssColour(info.colors[pen.state] ?? 0);
    // An empty field is about to be typed in.
    if (field.value || document.activeElement !== field) field.value = String(pen.state);
  };
  field.addEventListener("input", () => field.value && pen.chooseState(field.valueAsNumber));
  field.addEventListener("blur", show);
  pen.addEventListener("change", show);
}
