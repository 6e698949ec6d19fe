import type { Client, ObjectCount } from "lifestream";
import { element } from "../dom";
import { readPattern } from "../server/pattern";

/** Each picture takes a call, so the rarest beyond this many go without. */
const MAX_PICTURES = 100;
const SVG = "http://www.w3.org/2000/svg";

async function draw(
  picture: SVGElement,
  apgcode: string,
  connection: Client,
  signal: AbortSignal,
): Promise<void> {
  const pattern = await readPattern(apgcode, connection, signal);
  if (!pattern) return;
  const { cells, width, height } = pattern;
  const side = Math.max(width, height, 5);
  const margin = (length: number) => (length - side) / 2;
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", cells.map(({ x, y }) => `M${x} ${y}h.9v.9h-.9z`).join(""));
  picture.setAttribute("viewBox", `${margin(width)} ${margin(height)} ${side} ${side}`);
  picture.append(path);
}

export function clearObjects(): void {
  element("objects").replaceChildren();
}

/** Lists objects as buttons that `open` them. */
export async function showObjects(
  objects: ObjectCount[],
  open: (apgcode: string) => void,
  connection: Client,
  signal: AbortSignal,
): Promise<void> {
  const rows = objects.map(({ apgcode, name, count }) => {
    const [picture, hasCells] = [document.createElementNS(SVG, "svg"), apgcode.startsWith("x")];
    const text = (textContent: string) =>
      Object.assign(document.createElement("span"), { textContent });
    const button = Object.assign(document.createElement("button"), {
      type: "button",
      title: apgcode,
      disabled: !hasCells,
      onclick: () => open(apgcode),
    });
    button.append(picture, text(name || apgcode), text(`× ${count.toLocaleString()}`));
    return { button, picture, apgcode, hasCells };
  });
  element("objects").replaceChildren(...rows.map(({ button }) => button));
  for (const { button, picture, apgcode, hasCells } of rows.slice(0, MAX_PICTURES))
    if (hasCells && button.isConnected) await draw(picture, apgcode, connection, signal);
}
