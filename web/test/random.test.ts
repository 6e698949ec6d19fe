// Random actions, reloads and outages must leave the board that a plain stepper gives.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { expectText, goTo, keys, open, savedCells, server } from "./browser";

const SIDE = 12;
const GLIDER = ["1,0", "2,1", "0,2", "1,2", "2,2"];
const ARROWS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];

function stepped(cells: Set<string>): Set<string> {
  const next = new Set<string>();
  for (let y = 0; y < SIDE; y++) {
    for (let x = 0; x < SIDE; x++) {
      let count = 0;
      for (const dy of [SIDE - 1, 0, 1])
        for (const dx of [SIDE - 1, 0, 1])
          count += Number(cells.has(`${(x + dx) % SIDE},${(y + dy) % SIDE}`));
      if (count === 3 || (count === 4 && cells.has(`${x},${y}`))) next.add(`${x},${y}`);
    }
  }
  return next;
}

class Model {
  generation = 0;
  readonly marks: { generation: number; place: string; isAlive: boolean }[] = [];

  constructor(private readonly start: Set<string>) {}

  get cells(): Set<string> {
    let cells = new Set(this.start);
    for (let now = 0; now <= this.generation; now++) {
      if (now > 0) cells = stepped(cells);
      for (const { place, isAlive } of this.marks.filter(({ generation }) => generation === now))
        cells[isAlive ? "add" : "delete"](place);
    }
    return cells;
  }
}

async function play(page: Page, seed: number, isPrivate: boolean): Promise<void> {
  const pick = (among: number) => (seed = (seed * 48271) % 2147483647) % among;
  const board = () => savedCells(page, SIDE / 2);
  await page.locator("#drawing").waitFor();
  const model = new Model(await board());
  const draw = async () => {
    const isAlive = pick(4) > 0;
    await keys(page, isAlive ? "d" : "e", ARROWS[pick(4)]!, "Enter");
    const [x, y] = (await page.textContent("#cursor"))!.match(/-?\d+/g)!.map(Number);
    model.marks.push({ generation: model.generation, place: `${x},${y}`, isAlive });
  };
  const go = async (generation: number, how: Promise<void>) => {
    await how;
    model.generation = Math.max(generation, 0);
  };
  const undo = async () => {
    const last = model.marks.pop();
    if (last) await go(last.generation, keys(page, "z"));
  };
  const actions = [draw, draw, draw, draw, () => go(model.generation + 1, keys(page, "n"))];
  if (isPrivate) {
    const jump = (generation: number) => go(generation, goTo(page, String(generation)));
    actions.push(
      () => go(model.generation - 1, keys(page, "b")),
      () => jump(pick(9)),
      undo,
    );
    actions.push(() => go(0, keys(page, "r")));
  }
  for (let round = 0; round < 6; round++) {
    const isOutage = round % 3 === 1;
    for (let count = 0; count < 12; count++) {
      if (isOutage && count === 4) await server.kill();
      await actions[pick(actions.length)]!();
    }
    if (isOutage) await server.start();
    if (round > 1 && round % 2 === 0) await page.reload();
    await page.locator("#drawing").waitFor();
    assert.deepEqual(await board(), model.cells, `round ${round}`);
    await expectText(page, "generation", String(model.generation));
  }
}

for (const seed of [1, 2]) {
  void test(`a private board is the model's, with seed ${seed}`, async () => {
    const page = await open(`http://${server.address}/#topology=torus&size=${SIDE}x${SIDE}`);
    await play(page, seed, true);
  });
}

void test("a session's board is the model's", async () => {
  const size = `${SIDE}x${SIDE}`;
  server.command("session", "create", "model", "--size", size, "--topology", "torus", "--paused");
  server.command("session", "edit", "model", ...GLIDER.flatMap((place) => ["--set", place]));
  await play(await open(`http://${server.address}/?session=model`), 3, false);
});
