import assert from "node:assert/strict";
import { test } from "node:test";
import {
  BLOCK,
  expectGenerationOver,
  expectText,
  generation,
  newWindow,
  open,
  openPaused,
  painted,
  press,
  server,
} from "./browser";

void test("the board pans by pointer and by key, pinches, and shows a lone block from far out", async () => {
  const page = await openPaused(BLOCK, 4);
  const start = await painted(page);
  await page.keyboard.press("ArrowLeft");
  await page.mouse.move(600, 300);
  await page.mouse.down();
  await page.mouse.move(640, 300, { steps: 3 });
  await page.mouse.up();
  await page.keyboard.press("n");
  await expectText(page, "generation", "1");
  assert.equal((await painted(page)).left, start.left + 100);

  const screen = await page.context().newCDPSession(page);
  const fingers = (gap: number) => [
    { x: 650 - gap, y: 380 },
    { x: 650 + gap, y: 380 },
  ];
  await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: fingers(40) });
  await screen.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: fingers(80) });
  await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await expectText(page, "scale", "28 px/cell");
  await page.locator("#board").dispatchEvent("wheel", { deltaY: 8000, clientX: 656, clientY: 380 });
  await expectText(page, "scale", /K cells\/px/);
  await press(page, "Step");
  await expectText(page, "generation", "2");
  await painted(page);
});

void test("a slow run goes on during a drag", async () => {
  const page = await openPaused(BLOCK, 4);
  await page.getByLabel("Speed").press("Home");
  await press(page, "Play");
  await page.mouse.move(600, 300);
  await page.mouse.down();
  for (let move = 0; (await generation(page)) < 3; move++) {
    assert.ok(move < 1000, "the run has stalled");
    await page.mouse.move(600 + (move % 2) * 20, 300);
    await page.waitForTimeout(30);
  }
});

for (const [width, height] of [
  [1366, 640],
  [375, 667],
] as const) {
  void test(`at ${width} px, a fitted board is clear of the controls, and errors are on screen`, async () => {
    const page = await open(
      `http://${server.address}/#topology=torus&size=300x200`,
      await newWindow(width, height),
    );
    await expectText(page, "population", "0");
    const board = await painted(page, "edge");
    assert.ok(
      Math.abs((board.right - board.left) / (board.bottom - board.top) - 1.5) < 0.05,
      "it is cut off",
    );
    for (const id of ["#readout", "#dock", "#zoom"]) {
      const { x, y, width, height } = (await page.locator(id).boundingBox())!;
      assert.ok(
        board.right < x || board.left > x + width || board.bottom < y || board.top > y + height,
        id,
      );
    }
    await page.getByLabel("Session name").fill("nowhere");
    await press(page, "Join");
    await expectText(page, "error-text", /no session called nowhere/);
    const error = (await page.locator("#error").boundingBox())!;
    assert.ok(error.y >= 0 && error.y + error.height <= height);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  });
}

void test("the view follows a lone glider", async () => {
  const page = await openPaused("bo$2bo$3o!", 5);
  await page.getByLabel("Speed").fill("7");
  await press(page, "Play");
  await expectGenerationOver(page, 900);
  await press(page, "Pause");
  await painted(page);
});
