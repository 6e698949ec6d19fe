// Drives the built page in Chromium, which is found in CHROMIUM or on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, afterEach, before, test } from "node:test";
import { gzipSync } from "node:zlib";
import { chromium, type Page } from "playwright-core";
import { preview } from "vite";
import { Server } from "../../node/test/server";

const BLOCK = "OO\nOO";
/** Dies out at generation 130. */
const DIEHARD = "......O.\nOO......\n.O...OOO";

const site = await preview({ preview: { host: "127.0.0.1", port: 0 }, logLevel: "silent" });
const { origin } = new URL(site.resolvedUrls?.local[0] ?? "");
const server = new Server({ origin });
const browser = await chromium.launch({
  executablePath:
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
const uncaught: Error[] = [];

before(() => server.start());
afterEach(async () => {
  for (const context of browser.contexts()) await context.close();
  assert.deepEqual(uncaught.splice(0), []);
});
after(() => Promise.all([browser.close(), site.close(), server.remove()]));

async function open(url = `${origin}/?server=http://${server.address}`): Promise<Page> {
  const page = await browser.newPage({
    locale: "en-US",
    hasTouch: true,
    viewport: { width: 1000, height: 760 },
  });
  page.setDefaultTimeout(45_000);
  page.on("pageerror", (error) => uncaught.push(error));
  await page.goto(url);
  return page;
}

const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

/** Fails unless the element comes to show this text. */
async function expectText(page: Page, id: string, text: string | RegExp): Promise<void> {
  const hasText = typeof text === "string" ? new RegExp(`^${text}$`) : text;
  await page.locator(`#${id}`, { hasText }).waitFor();
}

async function run(page: Page, pattern: string): Promise<void> {
  await page.getByLabel("Pattern", { exact: true }).fill(pattern);
  await press(page, "Run");
}

async function openPaused(pattern: string, population: number): Promise<Page> {
  const page = await open();
  await expectText(page, "generation", /\d/);
  await press(page, "Pause");
  await run(page, pattern);
  await expectText(page, "population", String(population));
  await expectText(page, "generation", "0");
  return page;
}

async function shareBlock(name: string): Promise<[Page, Page]> {
  const host = await openPaused(BLOCK, 4);
  await host.getByLabel("Session name").fill(name);
  await press(host, "Create");
  await expectText(host, "current-session", name);
  const guest = await open(host.url());
  await expectText(guest, "population", "4");
  return [host, guest];
}

async function mark(page: Page, tool: "Draw" | "Erase"): Promise<void> {
  await page.getByLabel(tool, { exact: true }).check();
  await page.locator("#board").click({ position: { x: 105, y: 205 } });
}

/** The grid and trails are grey or faint, so a strong colour is a live cell. */
async function expectCellAtCentre(page: Page, isAlive: boolean): Promise<void> {
  await page.waitForFunction((isAlive) => {
    const canvas = document.querySelector<HTMLCanvasElement>("#board")!;
    const { data } = canvas
      .getContext("2d")!
      .getImageData(canvas.width / 2 - 4, canvas.height / 2 - 4, 8, 8);
    const hasCell = data.some((red, i) => i % 4 === 0 && data[i + 3] === 255 && red < 100);
    return hasCell === isAlive;
  }, isAlive);
}

void test("a pasted pattern steps and runs", async () => {
  const page = await openPaused(BLOCK, 4);
  await page.evaluate((pattern) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", pattern);
    document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, DIEHARD);
  await expectText(page, "population", "7");
  await press(page, "Step");
  await expectText(page, "generation", "1");
  await expectText(page, "population", "8");
  await page.getByLabel("Speed").press("End");
  await press(page, "Play");
  await expectText(page, "population", "0");
});

void test("a dropped gzip file runs, and a generation beyond 2^53 is exact", async () => {
  const page = await openPaused(BLOCK, 4);
  const buffer = gzipSync("#CXRLE Gen=9007199254740993\nx = 3, y = 1\n3o!");
  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], "blinker.rle.gz"));
      return transfer;
    },
    [...buffer],
  );
  await page.dispatchEvent("#board", "drop", { dataTransfer });
  await expectText(page, "population", "3");
  await expectText(page, "generation", "9,007,199,254,740,993");
});

void test("the board pans, pinches, and shows a lone block from far out", async () => {
  const page = await openPaused(BLOCK, 4);
  await expectCellAtCentre(page, true);
  await page.mouse.move(600, 300);
  await page.mouse.down();
  await page.mouse.move(700, 400, { steps: 3 });
  await page.mouse.up();
  await expectCellAtCentre(page, false);
  await press(page, "Fit the pattern");
  await expectCellAtCentre(page, true);

  const screen = await page.context().newCDPSession(page);
  const fingers = (gap: number) => [
    { x: 650 - gap, y: 380 },
    { x: 650 + gap, y: 380 },
  ];
  await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: fingers(40) });
  await screen.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: fingers(80) });
  await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await expectText(page, "scale", "28 px/cell");

  await press(page, "Fit the pattern");
  await page.locator("#board").dispatchEvent("wheel", { deltaY: 8000, clientX: 656, clientY: 380 });
  await expectText(page, "scale", /K cells\/px/);
  await expectCellAtCentre(page, true);
});

void test("a bad pattern shows the server's error as text, and the board stays", async () => {
  const page = await openPaused(BLOCK, 4);
  await run(page, "x = 1, y = 1, rule = <b>bold</b>\no!");
  await expectText(page, "error-text", /board\.pattern.*<b>bold/);
  assert.equal(await page.locator("#error b").count(), 0);
  await press(page, "Step");
  await expectText(page, "generation", "1");
  await expectText(page, "population", "4");
});

void test("a file over the server's limit is refused, not retried", async () => {
  const page = await openPaused(BLOCK, 4);
  const file = { name: "huge.cells", mimeType: "text/plain", buffer: Buffer.alloc(17 << 20, ".") };
  await page.locator("#file").setInputFiles(file);
  await expectText(page, "error-text", /--max-request-bytes/);
  await expectText(page, "status", "Connected");
});

void test("two tabs see each other's edits and steps", async () => {
  const [host, guest] = await shareBlock("garden");
  await mark(host, "Draw");
  await expectText(guest, "population", "5");
  await mark(guest, "Erase");
  await expectText(guest, "population", "4");
  await press(guest, "Step");
  await expectText(host, "generation", "1");
  await expectText(host, "population", "4");
  await press(guest, "Clear the board");
  await expectText(host, "population", "0");
});

void test("an edit whose reply is lost is sent again with the same request id", async () => {
  const [host, guest] = await shareBlock("lossy");
  const bodies: unknown[] = [];
  await host.route("**/EditSession", async (route) => {
    if (bodies.push(route.request().postDataBuffer()) > 1) return route.continue();
    await route.fetch();
    await route.abort();
  });
  await Promise.all([host.waitForResponse("**/EditSession"), mark(host, "Draw")]);
  await expectText(guest, "population", "5");
  assert.equal(bodies.length, 2);
  assert.deepEqual(bodies[1], bodies[0]);
  assert.match(String(bodies[0]), /\d+-\d+-\d+-\d+/);
});

void test("a crash is shown, and every page carries on after it", async () => {
  const [host, guest] = await shareBlock("sturdy");
  const alone = await openPaused(BLOCK, 4);
  await press(alone, "Play");
  await expectText(alone, "generation", /\d\d/);

  await server.kill();
  for (const page of [host, guest, alone]) await expectText(page, "status", "Disconnected");
  const generation = async () =>
    Number((await alone.textContent("#generation"))?.replaceAll(",", ""));
  const lastSeen = await generation();
  await server.start();
  for (const page of [host, guest, alone]) await expectText(page, "status", "Connected");

  await mark(host, "Draw");
  await expectText(guest, "population", "5");
  await expectText(alone, "generation", new RegExp(`^(?!${lastSeen.toLocaleString("en-US")}$)`));
  assert.ok((await generation()) > lastSeen);
});

void test("another server and its token can be set", async (context) => {
  const guarded = new Server({ origin, token: "example-token" });
  context.after(() => guarded.remove());
  await guarded.start();
  const page = await openPaused(BLOCK, 4);
  await page.getByLabel("Address").fill(`http://${guarded.address}`);
  await press(page, "Connect");
  await expectText(page, "error-text", /token/i);
  await page.getByLabel("Token").fill("example-token");
  await press(page, "Connect");
  await press(page, "Step");
  await expectText(page, "generation", "1");
  assert.ok(await page.locator("#error").isHidden());
});
