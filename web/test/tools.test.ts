import assert from "node:assert/strict";
import { test } from "node:test";
import { parseGrid, wrap } from "../src/model/grid";
import { keyOf } from "../src/model/marks";
import {
  drawBlock,
  expectBoard,
  goTo,
  keys,
  newWindow,
  open,
  openEmpty,
  press,
  savedCells,
  savedRle,
  server,
} from "./browser";

void test("cells cross every kind of edge as they do in the server", () => {
  const grids = ["T7,5", "T7+2,5", "T7,5-1", "K8*,5", "K8*+1,5", "K7,6*", "C7,5", "S6", "T0,5"];
  for (const [index, grid] of grids.entries()) {
    for (const [corner, [x, y]] of [
      [-1, -2],
      [5, 3],
    ].entries()) {
      const name = `edges-${index}-${corner}`;
      const session = (verb: string, ...words: string[]) =>
        server.command("session", verb, name, ...words);
      session("create", `x = 0, y = 0, rule = B3/S23:${grid}\n!`, "--paused");
      session("edit", "--stamp", "3o$o$obo!", `--at=${x},${y}`, "--wrap");
      const { points } = JSON.parse(
        session("watch", "--frames", "1", "--encoding", "points", "--json"),
      ) as { points: Record<"x" | "y", string[]> };
      const stamp = [
        [0, 0],
        [1, 0],
        [2, 0],
        [0, 1],
        [0, 2],
        [2, 2],
      ] as const;
      const ours = stamp.map(([dx, dy]) =>
        keyOf(wrap(parseGrid(grid), { x: x! + dx, y: y! + dy })!),
      );
      assert.deepEqual(new Set(ours), new Set(points.x.map((x, i) => `${x},${points.y[i]}`)), name);
    }
  }
});

void test("Place takes what is in the box now, keeps its turn, and wraps", async () => {
  const page = await openEmpty("rule=B3/S23:K6*,6");
  await keys(page, "p", "t");
  await page.getByLabel("Pattern", { exact: true }).fill("5o!");
  await page.locator("#board").focus();
  await keys(page, ...Array<string>(6).fill("ArrowUp"), "Enter");
  await expectBoard(page, 0, 5);
  const columns = new Set([...(await savedCells(page))].map((place) => place.split(",")[0]));
  assert.equal(columns.size, 2, "it stands upright, and part of it has crossed the twisted edge");
});

void test("a rectangle is moved, copied and cut, and each change is one Undo", async () => {
  const page = await openEmpty();
  await drawBlock(page);
  const [before] = await savedCells(page);
  await keys(page, "s", "Enter", ...Array<string>(5).fill("ArrowLeft"), "ArrowDown", "Enter");
  await keys(page, "Enter", "ArrowDown", "ArrowDown", "ArrowDown", "Enter");
  await page.locator("#working[hidden]").waitFor({ state: "attached" });
  const [x, y = 0] = before!.split(",").map(Number);
  assert.equal([...(await savedCells(page))][0], `${x},${y + 3}`);
  await press(page, "Cut");
  await expectBoard(page, 0, 0);
  assert.match(await page.getByLabel("Pattern", { exact: true }).inputValue(), /\n2o\$2o!/);
  await press(page, "Undo");
  await press(page, "Undo");
  assert.equal([...(await savedCells(page))][0], before);
});

void test("a pinch leaves no cell, and a tap leaves one", async () => {
  const page = await openEmpty();
  await page.getByLabel("Draw", { exact: true }).check();
  const device = await page.context().newCDPSession(page);
  const touch = (type: "touchStart" | "touchMove" | "touchEnd", ...xs: number[]) =>
    device.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: xs.map((x, id) => ({ x, y: 400, id })),
    });
  await touch("touchStart", 500);
  await touch("touchMove", 475);
  await touch("touchStart", 475, 600);
  await touch("touchMove", 450, 650);
  await touch("touchEnd");
  await page.touchscreen.tap(700, 300);
  await expectBoard(page, 0, 1);
  assert.match(await savedRle(page), /\no!/);
});

void test("on a small phone, the tools fit their card and Go shows its result", async () => {
  const page = await open(`http://${server.address}/#pattern=3o!`, await newWindow(375, 667));
  await page.getByLabel("Place", { exact: true }).check();
  const card = (await page.locator("#dock").boundingBox())!;
  for (const id of ["tools", "turn", "mirror", "undo"]) {
    const { x, width } = (await page.locator(`#${id}`).boundingBox())!;
    assert.ok(x >= card.x && x + width <= card.x + card.width, id);
  }
  const overflow = (tools: Element) => tools.scrollWidth - tools.clientWidth;
  assert.equal(await page.locator("#tools").evaluate(overflow), 0);
  await goTo(page, "77");
  await expectBoard(page, 77, 3);
  const { y } = (await page.locator("#generation").boundingBox())!;
  assert.ok(y >= 0 && y < 667);
});
