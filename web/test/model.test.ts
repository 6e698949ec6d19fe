// The parts that know nothing of the DOM.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BoardDocument } from "../src/model/document";
import { parseGeneration } from "../src/model/generation";
import { orient } from "../src/model/grid";
import { keyOf, type Stroke } from "../src/model/marks";
import { inverseOf, OwnStrokes } from "../src/model/own-strokes";
import { ActionQueue, type Queued } from "../src/model/queue";
import { boardOf } from "../src/model/recipe";

const stroke = (id: string, x: number, state = 1): Stroke => ({
  id,
  marks: [{ x, y: 0, state }],
});
const draw = (id: string) => ({ kind: "draw" as const, strokes: [stroke(id, 0)] });
const label = (action: Queued) =>
  action.kind === "draw" ? action.strokes.map(({ id }) => id).join("") : action.kind;

void test("a document keeps each stroke at its generation, and undoes a whole one", () => {
  const board = BoardDocument.of({}, { paused: false, generationsPerSecond: 5 });
  const edits = () =>
    board.edits.map((edit) => [edit.generation, edit.setCells.x, edit.clearCells.x].join(" "));
  board.goTo(7n);
  board.draw(stroke("a", 1));
  board.draw(stroke("a", 2));
  board.draw(stroke("b", 1, 0));
  board.goTo(3n);
  board.draw(stroke("c", 4));
  board.goTo(4n);
  board.draw(stroke("c", 5));
  assert.deepEqual([edits(), board.lastEdited], [["7 2 1", "3 4 ", "4 5 "], 7n]);
  board.undo();
  assert.deepEqual([edits(), board.state.generation], [["7 2 1"], 3n]);
  assert.ok(board.state.clock.paused);
  board.move(["b"], 7n, 2n);
  assert.deepEqual(edits(), ["7 1,2 ", "2  1"]);
});

void test("the queue keeps order, and joins only strokes that wait side by side", async () => {
  const performed: string[] = [];
  const queue: ActionQueue = new ActionQueue((action) => {
    performed.push(label(action));
    if (performed.length === 1)
      for (const next of [draw("b"), draw("c"), { kind: "step" as const }, draw("d")])
        queue.push(next);
    return Promise.resolve();
  });
  queue.push(draw("a"));
  await queue.drained;
  assert.deepEqual(queue.takeLastChance().map(label), ["bc"]);
  queue.push(draw("e"));
  await queue.drained;
  assert.deepEqual([performed, queue.strokes], [["a", "bc", "step", "d", "e"], []]);
});

void test("an undo restores what was there, unless anything else came between", () => {
  const own = new OwnStrokes();
  own.landed([stroke("a", 0)], { generation: 1n, revision: 1n });
  own.landed([stroke("b", 0)], { generation: 2n, revision: 2n });
  own.landed([stroke("c", 1), stroke("d", 1, 0)], { generation: 2n, revision: 4n });
  const [d, c, b, a] = [own.pop()!, own.pop()!, own.pop()!, own.pop()!];
  assert.deepEqual(
    [a, b, c, d].map(({ obstacle }) => obstacle),
    ["stepped", "edited", undefined, undefined],
  );
  assert.deepEqual(inverseOf(d, []), stroke("", 1).marks);
  assert.deepEqual(inverseOf(c, []), stroke("", 1, 0).marks);
  assert.deepEqual(inverseOf(c, [{ x: 1, y: 0, state: 3 }]), stroke("", 1, 3).marks);
});

void test("hexagonal turns and mirror images keep neighbours together", () => {
  // prettier-ignore
  const ring = [[1, 0], [1, 1], [0, 1], [-1, 0], [-1, -1], [0, -1]].map(([x = 0, y = 0]) => ({ x, y }));
  const image = (turns: number, isMirrored: boolean) =>
    ring.map((cell) => ring.map(keyOf).indexOf(keyOf(orient(cell, { turns, isMirrored }, true))));
  assert.deepEqual(image(1, false), [1, 2, 3, 4, 5, 0]);
  assert.deepEqual(image(-1, false), [5, 0, 1, 2, 3, 4]);
  assert.deepEqual(image(0, true), [3, 2, 1, 0, 5, 4]);
});

void test("a generation can be written as people write large numbers", () => {
  for (const text of ["1000000", "1,000,000", "1 000 000", "1.000.000", "1e6", "10^6", "0.1E7"])
    assert.equal(parseGeneration(text), 1_000_000n, text);
  for (const text of ["", "1.5", "1,5", "-3", "1e-2", "ten", "2^"])
    assert.equal(parseGeneration(text), undefined, text);
  assert.ok(parseGeneration("2^99999999999")! > 2n ** 63n);
});

void test("a random soup fits the grid that its rule names", () => {
  for (const [grid, size] of [
    ["K40*,30", "40 30"],
    ["S25", "25 25"],
    ["T0,12", "160 12"],
  ]) {
    const { cells } = boardOf({ soup: "1", rule: `B3/S23:${grid}` });
    assert.equal(cells?.case === "soup" && `${cells.value?.width} ${cells.value?.height}`, size);
  }
});
