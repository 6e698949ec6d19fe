// Drives the page that the server embeds, in Chromium, which is found in CHROMIUM or on PATH.
// With FIREFOX set to Firefox's path, it drives that instead.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { after, afterEach, before, type TestContext } from "node:test";
import { type BrowserContext, chromium, firefox, type Page } from "playwright-core";
import { Server } from "../../clients/typescript/test/server";

export const BLOCK = "OO\nOO";
/** Dies out at generation 130. */
export const DIEHARD = "......O.\nOO......\n.O...OOO";

export const server = new Server({});
const { FIREFOX } = process.env;
const browser = FIREFOX
  ? await firefox.launch({ channel: "moz-firefox", executablePath: FIREFOX })
  : await chromium.launch({
      executablePath:
        process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-gpu", "--disable-quic"],
    });
const faults: string[] = [];

before(() => server.start());
afterEach(async () => {
  for (const context of browser.contexts()) await context.close();
  assert.deepEqual(faults.splice(0), []);
});
after(() => Promise.all([browser.close(), server.remove()]));

export async function another(
  context: TestContext,
  options: ConstructorParameters<typeof Server>[0],
): Promise<Server> {
  const other = new Server(options);
  context.after(() => other.remove());
  await other.start();
  return other;
}

export function newWindow(width = 1000, height = 760): Promise<BrowserContext> {
  return browser.newContext({ locale: "en-US", hasTouch: true, viewport: { width, height } });
}

export async function open(
  url = `http://${server.address}/`,
  window?: BrowserContext,
): Promise<Page> {
  const page = await (window ?? (await newWindow())).newPage();
  page.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 45_000));
  page.on("pageerror", (error) => faults.push(error.message));
  // A person takes a moment to agree to leave, and the page cannot save meanwhile.
  page.on("dialog", (dialog) =>
    setTimeout(() => void dialog.accept().catch(() => undefined), 1000),
  );
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  await page.goto(url);
  return page;
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const press = (page: Page, name: string) => button(page, name).click();

/** Fails unless the element comes to show this text. */
export async function expectText(page: Page, id: string, text: string | RegExp): Promise<void> {
  const hasText = typeof text === "string" ? new RegExp(`^${text}$`) : text;
  await page
    .locator(`#${id}`, { hasText })
    .waitFor()
    .catch(async () => {
      assert.fail(
        `#${id} shows "${await page.textContent(`#${id}`)}", not ${String(text)}. Notices: ${await page.innerText("#notices")}`,
      );
    });
}

export async function generation(page: Page): Promise<number> {
  return Number((await page.textContent("#generation"))?.replaceAll(",", ""));
}

export async function expectGenerationOver(page: Page, least: number): Promise<void> {
  await page.waitForFunction(
    (least) =>
      Number(document.querySelector("#generation")?.textContent?.replaceAll(",", "")) > least,
    least,
  );
}

export async function expectBoard(page: Page, generation: number, population: number) {
  await expectText(page, "generation", generation.toLocaleString("en-US"));
  await expectText(page, "population", String(population));
}

export async function keys(page: Page, ...names: string[]): Promise<void> {
  for (const name of names) await page.keyboard.press(name);
}

export async function goTo(page: Page, generation: string): Promise<void> {
  await page.getByLabel("Go to generation").fill(generation);
  await press(page, "Go");
}

export async function openEmpty(hash = "topology=infinite"): Promise<Page> {
  const page = await open(`http://${server.address}/#${hash}`);
  await expectBoard(page, 0, 0);
  return page;
}

/** In four strokes, by keyboard. The cursor then moves on, to where there is room for the next. */
export async function drawBlock(page: Page): Promise<void> {
  await keys(page, "d", "Enter", "ArrowDown", "Enter", "ArrowRight", "Enter", "ArrowUp", "Enter");
  await keys(page, "ArrowRight", "ArrowRight", "ArrowRight");
}

export async function savedRle(page: Page): Promise<string> {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Save as RLE")]);
  return readFile(await download.path(), "utf8");
}

/** Each as "x,y". On a finite board, RLE counts from the `middle`. */
export async function savedCells(page: Page, middle = 0): Promise<Set<string>> {
  const [text, cells] = [await savedRle(page), new Set<string>()];
  const [left = 0, top = 0] = (/Pos=(\S+)/.exec(text)?.[1] ?? "0,0").split(",").map(Number);
  let [x, y] = [left, top];
  for (const [, digits, tag] of text.replace(/^[#x].*|\n/gm, "").matchAll(/(\d*)([bo$])/g)) {
    for (let count = Number(digits || 1); count > 0; count--) {
      if (tag === "o") cells.add(`${x + middle},${y + middle}`);
      [x, y] = tag === "$" ? [left, y + 1] : [x + 1, y];
    }
  }
  return cells;
}

export async function run(page: Page, pattern: string): Promise<void> {
  await page.getByLabel("Pattern", { exact: true }).fill(pattern);
  await press(page, "Run");
}

export async function pauseAtStart(page: Page): Promise<void> {
  await expectGenerationOver(page, 0);
  await press(page, "Pause");
  await press(page, "Restart");
}

export async function openPaused(
  pattern: string,
  population: number,
  window?: BrowserContext,
): Promise<Page> {
  const page = await open(
    `http://${server.address}/#pattern=${encodeURIComponent(pattern)}`,
    window,
  );
  await pauseAtStart(page);
  await expectText(page, "generation", "0");
  await expectText(page, "population", String(population));
  return page;
}

export async function mark(page: Page, tool: "Draw" | "Erase" | "Place", x = 105): Promise<void> {
  await page.getByLabel(tool, { exact: true }).check();
  await page.locator("#working").waitFor({ state: "hidden" });
  await page.locator("#board").click({ position: { x, y: 205 } });
}

/** A callers file's entry for a caller whose token is its name. */
export function caller(name: string, role: string): string {
  const digest = createHash("sha256").update(name).digest("hex");
  return `[callers.${name}]\nrole = "${role}"\ntoken_sha256 = ["${digest}"]\n`;
}

export async function connect(page: Page, address: string, token = ""): Promise<void> {
  await page.locator("#server").evaluate((details: HTMLDetailsElement) => (details.open = true));
  await page.getByLabel("Address").fill(address);
  await page.getByLabel("Token").fill(token);
  await press(page, "Connect");
}

/** The box around the live cells on screen, or with `edge` all that is not faint, in the page's pixels. */
export async function painted(page: Page, kind: "cells" | "edge" = "cells") {
  const find = (kind: string) => {
    const canvas = document.querySelector<HTMLCanvasElement>("#board")!;
    const { data } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height);
    const { x, y } = canvas.getBoundingClientRect();
    const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    for (let i = 0; i < data.length; i += 4) {
      // The grid is pale, and trails are faint.
      if (data[i + 2]! > 160 || data[i + 3]! < (kind === "cells" ? 255 : 100)) continue;
      // A finite board's edge is grey.
      if (kind === "cells" && Math.abs(data[i]! - data[i + 1]!) < 40) continue;
      const [column, row] = [x + ((i / 4) % canvas.width), y + Math.floor(i / 4 / canvas.width)];
      [box.left, box.right] = [Math.min(box.left, column), Math.max(box.right, column)];
      [box.top, box.bottom] = [Math.min(box.top, row), Math.max(box.bottom, row)];
    }
    return box.left <= box.right && box;
  };
  const box = await (await page.waitForFunction(find, kind)).jsonValue();
  assert.ok(box);
  return box;
}

export function paste(page: Page, text: string): Promise<void> {
  return page.evaluate((text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, text);
}
