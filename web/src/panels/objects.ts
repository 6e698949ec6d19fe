import { element } from "../dom";
import { Topology } from "../generated/life/v1/board_pb";
import { Encoding } from "../generated/life/v1/frame_pb";
import type { ObjectCount } from "../generated/life/v1/object_pb";
import type { Connection } from "../server/connection";

/** Each picture takes a call, so the rarest beyond this many go without. */
const MAX_PICTURES = 100;
const SVG = "http://www.w3.org/2000/svg";

/** The server reads the apgcode, as it does every pattern. */
async function draw(
  picture: SVGElement,
  apgcode: string,
  connection: Connection,
  signal: AbortSignal,
): Promise<void> {
  const { frame } = await connection.life.advance(
    {
      board: { cells: { case: "pattern", value: apgcode }, topology: Topology.INFINITE },
      view: { encoding: Encoding.POINTS, bounds: true },
      generations: 0n,
    },
    { signal },
  );
  if (frame?.cells.case !== "points" || !frame.bounds) return;
  const [{ x, y }, { width, height }] = [frame.cells.value, frame.bounds];
  const side = Math.max(Number(width), Number(height), 5);
  const margin = (length: bigint) => (Number(length) - side) / 2;
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", x.map((column, index) => `M${column} ${y[index]}h.9v.9h-.9z`).join(""));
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
  connection: Connection,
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
