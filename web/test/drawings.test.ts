// Every way in which a private board's drawing might be lost.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  BLOCK,
  button,
  drawBlock,
  expectBoard,
  expectGenerationOver,
  expectText,
  goTo,
  open,
  openEmpty,
  openPaused,
  painted,
  paste,
  pauseAtStart,
  press,
  server,
} from "./browser";

void test("a drawing survives Step back, Restart, Go and a reload (in any browser)", async () => {
  const page = await openEmpty();
  await drawBlock(page);
  await press(page, "Step");
  await drawBlock(page);
  await expectBoard(page, 1, 8);
  await press(page, "Step back");
  await expectBoard(page, 0, 4);
  await press(page, "Step");
  await expectBoard(page, 1, 8);
  await press(page, "Restart");
  await expectBoard(page, 0, 4);
  await goTo(page, "10^6");
  await expectBoard(page, 1e6, 8);
  await page.reload();
  await expectBoard(page, 1e6, 8);
  await button(page, "Play").waitFor();
  await press(page, "Undo");
  await expectBoard(page, 1, 7);
});

void test("edits in many generations, and a long run, all stay in the past", async () => {
  const page = await openEmpty();
  for (let generation = 0; generation < 15; generation++) {
    await drawBlock(page);
    await page.keyboard.press("n");
  }
  await page.getByLabel("Speed").press("End");
  await press(page, "Play");
  await expectGenerationOver(page, 5000);
  await goTo(page, "1e9");
  await expectBoard(page, 1e9, 60);
  await goTo(page, "1");
  await expectBoard(page, 1, 8);
});

void test("a new rule or new edges keep the board, or refuse if cells would fall off", async () => {
  const page = await openEmpty();
  for (let count = 0; count < 3; count++) await drawBlock(page);
  await page.getByLabel("Rule").fill("HighLife");
  await page.keyboard.press("Enter");
  await expectText(page, "board-kind", "B36/S23 · plane");
  await page.getByLabel("Edges").selectOption("torus");
  await expectText(page, "board-kind", "B36/S23 · 128×80 torus");
  await expectBoard(page, 0, 12);
  await page.getByLabel("Size").fill("5x5");
  await page.keyboard.press("Enter");
  await expectText(page, "error-text", /would fall off/);
  await expectText(page, "board-kind", /128×80/);
  await press(page, "Undo");
  await expectText(page, "board-kind", "B36/S23 · plane");
  await expectBoard(page, 0, 12);
});

void test("whatever replaces a board is undone by Undo and by Back (in any browser)", async () => {
  const page = await openEmpty();
  await drawBlock(page);
  await drawBlock(page);
  await press(page, "Empty");
  await expectBoard(page, 0, 0);
  await press(page, "Undo");
  await expectBoard(page, 0, 8);
  await press(page, "Glider");
  await expectText(page, "population", "5");
  await page.reload();
  await expectText(page, "population", "5");
  await page.evaluate(() => history.back());
  await expectBoard(page, 0, 8);
});

void test("a paste or an opened object can be undone, and the list of objects stays", async () => {
  const page = await openEmpty();
  await drawBlock(page);
  await drawBlock(page);
  await paste(page, "3o!");
  await expectText(page, "population", "3");
  await press(page, "Undo");
  await expectBoard(page, 0, 8);
  await press(page, "How it ends");
  await press(page, "block × 2");
  await expectText(page, "population", "4");
  await button(page, "block × 2").waitFor();
  await page.goBack();
  await expectBoard(page, 0, 8);
  await expectText(page, "fate", "It is still from generation 0, with 8 cells.");
  assert.equal(await page.getByLabel("Rule").inputValue(), "");
});

void test("a board too large for a link says so, and comes back after a reload", async () => {
  const page = await open(`http://${server.address}/#soup=1&topology=torus&size=400x400`);
  await pauseAtStart(page);
  await expectText(page, "generation", "0");
  await drawBlock(page);
  await page.locator("#link-hint").waitFor();
  const population = (await page.textContent("#population"))!;
  assert.equal(new URL(page.url()).hash, "");
  await page.reload();
  await expectText(page, "population", population);
  await expectText(await open(undefined, page.context()), "population", population);
});

void test("a cut-off pattern is remarked on, and a header alone changes nothing", async () => {
  const page = await openPaused(BLOCK, 4);
  for (const header of ["x = 5", "x = 3, y = 3, rule = B3/S23\n"]) {
    await paste(page, header);
    await page.locator("#error").waitFor();
    await press(page, "Dismiss");
  }
  await expectBoard(page, 0, 4);
  await paste(page, "x = 3, y = 3\nbo$2b");
  await expectText(page, "notice-text", /cut/);
});

void test("How it ends tells the same of any generation", async () => {
  const page = await openPaused("b2o$2o$bo!", 5);
  await goTo(page, "1,316");
  await expectBoard(page, 1316, 116);
  await press(page, "How it ends");
  await expectText(page, "fate", /settles at generation 1,103 with/);
});

void test("a link's rule and edges do not stick to the next pattern", async () => {
  const page = await open(`http://${server.address}/#rule=B2/S&topology=torus&size=40x40`);
  await expectText(page, "board-kind", "B2/S · 40×40 torus");
  await paste(page, "x = 3, y = 1, rule = B36/S23\n3o!");
  await expectText(page, "board-kind", "B36/S23 · plane");
});

void test("a long Go tells of progress, and Cancel keeps what was drawn meanwhile", async () => {
  const page = await open(`http://${server.address}/#soup=1&rule=B2/S&topology=torus&size=999x999`);
  await pauseAtStart(page);
  await expectText(page, "generation", "0");
  await goTo(page, "1e15");
  await expectText(page, "progress-text", /^At generation [1-9][\d,]* of 1,000,000,000,000,000$/);
  await press(page, "Go");
  await drawBlock(page);
  await press(page, "Cancel");
  await page.locator("#progress").waitFor({ state: "hidden" });
  await press(page, "Undo");
  await press(page, "Step");
  await expectText(page, "generation", "1");
});

void test("Restart brings the pattern back on screen, with no trails", async () => {
  const page = await openPaused("bo$2bo$3o!", 5);
  await goTo(page, "9000");
  await expectBoard(page, 9000, 5);
  await painted(page);
  await page.locator("#board").focus();
  for (let count = 0; count < 30; count++) await page.keyboard.press("ArrowRight");
  await press(page, "Restart");
  await expectBoard(page, 0, 5);
  const { left, right } = await painted(page, "edge");
  assert.ok(right - left < 3.5 * 14);
});
