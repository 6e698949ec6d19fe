export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

/** A cell, and the state that it has or is to have. 0 is dead. */
export interface Mark extends Point {
  state: number;
}

/** What one press of the pen marks, and one Undo takes back. It may come in several pieces. */
export interface Stroke {
  id: string;
  marks: Mark[];
}

export const keyOf = ({ x, y }: Point): string => `${x},${y}`;

export function marksOf(strokes: readonly Stroke[]): Mark[] {
  return strokes.flatMap(({ marks }) => marks);
}

/** The fields of an edit that makes these marks. The last mark of each cell wins. */
export function editOf(marks: Mark[]) {
  const last = [...new Map(marks.map((mark) => [keyOf(mark), mark])).values()];
  return {
    setCells: listsOf(last.filter(({ state }) => state > 0)),
    clearCells: listsOf(last.filter(({ state }) => state === 0)),
    relativeToBackground: true,
  };
}

/** As the API's `Points`, for marks that are counted from `origin`. */
export function listsOf(marks: Mark[], origin = { x: 0n, y: 0n }) {
  const needsStates = marks.some(({ state }) => state > 1);
  return {
    x: marks.map(({ x }) => origin.x + BigInt(x)),
    y: marks.map(({ y }) => origin.y + BigInt(y)),
    states: Uint8Array.from(needsStates ? marks : [], ({ state }) => state),
  };
}

/** The smallest box that has all these cells. There must be at least one. */
export function boxAround(cells: Point[]): Box {
  const span = (values: number[]) => {
    const least = values.reduce((a, b) => Math.min(a, b));
    return [least, values.reduce((a, b) => Math.max(a, b)) - least + 1] as const;
  };
  const [[x, width], [y, height]] = [span(cells.map(({ x }) => x)), span(cells.map(({ y }) => y))];
  return { x, y, width, height };
}

export function isInside({ x, y }: Point, box: Box): boolean {
  return x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;
}
