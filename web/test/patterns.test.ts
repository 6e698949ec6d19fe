import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import {
  another,
  BLOCK,
  button,
  connect,
  DIEHARD,
  expectGenerationOver,
  expectText,
  mark,
  newWindow,
  open,
  openPaused,
  painted,
  paste,
  pauseAtStart,
  press,
  run,
  savedRle,
  server,
} from "./browser";

void test("a pasted pattern runs even while paused, and steps both ways", async () => {
  const page = await openPaused(BLOCK, 4);
  await paste(page, DIEHARD);
  await pauseAtStart(page);
  await expectText(page, "population", "7");
  await press(page, "Step");
  await expectText(page, "population", "8");
  await page.getByLabel("Go to generation").fill("130");
  await press(page, "Go");
  await expectText(page, "population", "0");
  await press(page, "Step back");
  await expectText(page, "generation", "129");
  await expectText(page, "population", "2");
  await press(page, "How it ends");
  await expectText(page, "fate", "It is empty from generation 130.");
  await press(page, "Run");
  await expectGenerationOver(page, 140);
});

void test("a dropped gzip file runs, and a generation beyond 2^53 is exact", async () => {
  const page = await openPaused(BLOCK, 4);
  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], "blinker.rle.gz"));
      return transfer;
    },
    [...gzipSync("#CXRLE Gen=9007199254740993\nx = 3, y = 1\n3o!")],
  );
  await page.dispatchEvent("#board", "drop", { dataTransfer });
  await pauseAtStart(page);
  await expectText(page, "generation", "9,007,199,254,740,993");
  await page.waitForURL(/pattern=/);
  await expectText(await open(page.url()), "population", "3");
});

void test("what is refused shows why, as text, and changes neither the board nor the box", async () => {
  const page = await openPaused(BLOCK, 4);
  const box = page.getByLabel("Pattern", { exact: true });
  await box.fill("half typed");
  await paste(page, "x = 1, y = 1, rule = <b>bold</b>\no!");
  await expectText(page, "error-text", /<b>bold/);
  assert.equal(await page.locator("#error b").count(), 0);
  await paste(page, "1");
  await expectText(page, "error-text", /may not be a pattern/);
  const file = { name: "huge.cells", mimeType: "text/plain", buffer: Buffer.alloc(17 << 20, ".") };
  await page.locator("#file").setInputFiles(file);
  await expectText(page, "error-text", /too large to send/);
  await connect(page, server.address);
  await press(page, "Step");
  await expectText(page, "generation", "1");
  await expectText(page, "population", "4");
  assert.deepEqual([await box.inputValue(), await page.isVisible("#error")], ["half typed", false]);
});

void test("a pattern pasted after a whole one takes its place", async () => {
  const window = await newWindow();
  await window.grantPermissions(["clipboard-read", "clipboard-write"]);
  const page = await openPaused("2o$2o!", 4, window);
  await page.evaluate(() => navigator.clipboard.writeText("3o!"));
  await page.getByLabel("Pattern", { exact: true }).press("Control+End");
  await page.keyboard.press("Control+V");
  await press(page, "Run");
  await expectText(page, "population", "3");
});

void test("the rule and the edges can be chosen, and the address restores them", async () => {
  const page = await openPaused(BLOCK, 4);
  await page.getByLabel("Rule").fill("HighLife");
  await page.getByLabel("Edges").selectOption("torus");
  await page.getByLabel("Size").fill("30x20");
  await run(page, "3o!");
  await expectText(page, "population", "3");
  await expectText(page, "board-kind", "B36/S23 · 30×20 torus");
  const copy = await open(page.url());
  await expectText(copy, "board-kind", "B36/S23 · 30×20 torus");
  await expectText(copy, "population", "3");
});

for (const edges of ["infinite", "torus"]) {
  void test(`a private board with edges "${edges}" takes strokes and turned patterns, undoes them, and is saved`, async () => {
    const page = await open(`http://${server.address}/#topology=${edges}&size=40x40`);
    await expectText(page, "population", "0");
    await mark(page, "Draw");
    await expectText(page, "population", "1");
    await mark(page, "Erase");
    await expectText(page, "population", "0");
    await press(page, "Undo");
    await expectText(page, "population", "1");
    await page.keyboard.press("Control+z");
    await expectText(page, "population", "0");

    await page.getByLabel("Pattern", { exact: true }).fill("3o$o!");
    await Promise.all([
      page.waitForResponse("**/Advance").then((reply) => reply.finished()),
      page.getByLabel("Place", { exact: true }).check(),
    ]);
    await page.mouse.move(500, 300);
    await painted(page, "edge");
    await press(page, "Turn");
    await mark(page, "Place");
    await expectText(page, "population", "4");
    assert.match(await savedRle(page), /\n2o\$bo\$bo!/);
    await page.waitForURL(/2o%24bo%24bo/);
  });
}

void test("a run that hits a limit stops and says so", async (context) => {
  const small = await another(context, { flags: ["--max-board-bytes", "200KiB"] });
  const page = await open(`http://${small.address}/#soup=1&rule=B2/S`);
  await expectGenerationOver(page, 0);
  await page.getByLabel("Speed").press("End");
  await expectText(page, "error-text", /needs more memory/);
  await button(page, "Play").waitFor();
});

void test("a board's objects are listed with pictures, and any of them opens", async () => {
  const page = await openPaused("b2o$2o$bo!", 5);
  await press(page, "How it ends");
  const glider = page.getByRole("button", { name: "glider × 6" });
  await glider.locator("path").waitFor();
  assert.equal(await page.locator("#objects button").count(), 7);
  await page.getByRole("button", { name: "beehive × 4" }).click();
  await expectText(page, "population", "6");
  await run(page, "gosper-gun");
  await expectGenerationOver(page, 2);
  await press(page, "How it ends");
  await expectText(page, "fate", /gun of period 30/);
});

void test("a hexagonal rule is drawn as hexagons, where the pointer is", async () => {
  const page = await open(`http://${server.address}/#topology=infinite&rule=B2/S34H`);
  await expectText(page, "population", "0");
  await mark(page, "Draw");
  await expectText(page, "population", "1");
  const { left, top, right, bottom } = await painted(page);
  const board = await page.locator("#board").boundingBox();
  const [red = 0, green = 0, , opacity = 0] = await page.locator("#board").evaluate(
    (canvas: HTMLCanvasElement, [left = 0, top = 0]) => {
      const { x, y } = canvas.getBoundingClientRect();
      return [...canvas.getContext("2d")!.getImageData(left - x, top - y, 1, 1).data];
    },
    [left, top],
  );
  assert.ok(
    opacity < 128 || Math.abs(red - green) < 40,
    "a hexagon leaves its box's corners to the grey grid",
  );
  assert.ok(
    board && Math.hypot((left + right) / 2 - board.x - 105, (top + bottom) / 2 - board.y - 205) < 9,
  );
});

for (const grid of ["T0,12", "T12,0", "K12*,12"]) {
  void test(`a board on the grid ${grid} runs, takes a stroke, and is studied`, async () => {
    const page = await openPaused(`x = 3, y = 3, rule = B3/S23:${grid}\nbo$2bo$3o!`, 5);
    await expectText(page, "board-kind", `B3/S23 · ${grid.replace("*", "\\*")}`);
    await press(page, "How it ends");
    await page.getByRole("button", { name: "glider × 1" }).waitFor();
    await page.getByLabel("Draw", { exact: true }).check();
    const { left, top } = await painted(page, "edge");
    await page.mouse.click(left + 20, top + 20);
    await expectText(page, "population", "6");
  });
}

void test("the link to an empty board whose rule names a grid opens it again", async () => {
  const page = await open(`http://${server.address}/#rule=B3/S23:T40,30`);
  await expectText(page, "board-kind", /40/);
  assert.doesNotMatch(page.url(), /topology/);
  await page.reload();
  await expectText(page, "board-kind", /40/);
});

void test("a finite board under B0 is shown and drawn on against its background", async () => {
  // Life with its two states swapped, so that the block is a hole in a living torus.
  const page = await openPaused("x = 2, y = 2, rule = B0123478/S01234678:T21,20\n2o$2o!", 416);
  const { left, right, top } = await painted(page);
  assert.ok(right - left < 150, "only the block is painted");
  await page.getByLabel("Draw", { exact: true }).check();
  await page.mouse.click(left - 100, top - 100);
  await expectText(page, "population", "415");
});
