import { create } from "@bufbuild/protobuf";
import { crop, overlay } from "./bitmap.js";
import { Frame } from "./frame.js";
import { type Grid, type Points, PointsSchema, type States } from "./generated/life/v1/board_pb.js";
import type { BoardInfo, Frame as Part, View } from "./generated/life/v1/frame_pb.js";

type Cells = Part["cells"];

/** Makes whole frames from the parts and deltas of one call. */
export class Decoder {
  /** The call's first message sets it. */
  info!: BoardInfo;
  private parts: Cells[] = [];
  private last?: Cells;

  constructor(private readonly ruleFile?: string) {}

  /** Undefined until a frame's last part. */
  take(part: Part, view?: View): Frame | undefined {
    this.parts.push(part.cells);
    if (part.more) return undefined;
    const cells = join(this.parts.splice(0));
    const followsCells = !view?.viewport && !(this.info.width && this.info.height);
    this.last = part.delta ? applyDelta(this.last, cells, followsCells) : cells;
    return new Frame({ ...part, cells: this.last }, this.info, this.ruleFile);
  }
}

function join(parts: Cells[]): Cells {
  const [first, values] = [parts[0]!, parts.map(({ value }) => value)];
  if (parts.length === 1) return first;
  switch (first.case) {
    case "bitmap":
      return { ...first, value: overlay(values as (typeof first.value)[]) };
    case "states":
      return { ...first, value: tile(values as States[]) };
    case "points": {
      const all = (axis: "x" | "y") => (values as Points[]).flatMap((points) => points[axis]);
      const states = Uint8Array.from((values as Points[]).flatMap(({ states }) => [...states]));
      return { ...first, value: { ...first.value, x: all("x"), y: all("y"), states } };
    }
    case "grid": {
      const rows: string[] = [];
      for (const grid of values as Grid[]) {
        const top = Number(grid.y - first.value.y);
        grid.rows.forEach((row, y) => (rows[top + y] = (rows[top + y] ?? "") + row));
      }
      return { ...first, value: { ...first.value, rows } };
    }
    case "pattern":
      return { ...first, value: (values as string[]).join("") };
    case undefined:
      return first;
  }
}

/** The parts come in reading order, and each is whole rows or a piece of one row. */
function tile(parts: States[]): States {
  const [first, last] = [parts[0]!, parts.at(-1)!];
  const width = Number(last.x - first.x) + last.width;
  const height = Number(last.y - first.y) + last.height;
  const cells = new Uint8Array(width * height);
  for (const part of parts)
    cells.set(part.cells, Number(part.y - first.y) * width + Number(part.x - first.x));
  return { ...first, width, height, cells };
}

/** With `followsCells`, a full bitmap would be the box around the live cells, so the result is too. */
function applyDelta(last: Cells | undefined, delta: Cells, followsCells: boolean): Cells {
  if (last?.case === "points" && delta.case === "points")
    return { case: "points", value: inOnlyOne(last.value, delta.value) };
  if (last?.case !== "bitmap" || delta.case !== "bitmap")
    throw new Error("the server sent a delta that does not fit the frame before it");
  const bitmap = overlay([last.value, delta.value]);
  return { case: "bitmap", value: followsCells ? crop(bitmap) : bitmap };
}

/** Merges two lists that are in order of y and then x, and leaves out what they share. */
function inOnlyOne(a: Points, b: Points): Points {
  const result = create(PointsSchema);
  const keep = (from: Points, index: number) => {
    result.x.push(from.x[index]!);
    result.y.push(from.y[index]!);
  };
  let [i, j] = [0, 0];
  while (i < a.x.length && j < b.x.length) {
    const order = a.y[i]! - b.y[j]! || a.x[i]! - b.x[j]!;
    if (order < 0n) keep(a, i++);
    else if (order > 0n) keep(b, j++);
    else [i, j] = [i + 1, j + 1];
  }
  while (i < a.x.length) keep(a, i++);
  while (j < b.x.length) keep(b, j++);
  return result;
}
