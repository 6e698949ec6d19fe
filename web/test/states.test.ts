import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  expectBoard,
  expectText,
  keys,
  open,
  openEmpty,
  openPaused,
  pauseAtStart,
  press,
  savedRle,
  server,
} from "./browser";

/** Nothing ever changes. */
const table = (name: string) => `@RULE ${name}
@TABLE
n_states:256
neighborhood:vonNeumann
symmetries:none
@COLORS
0 0 0 40
1 255 0 0
2 0 255 0
255 250 0 250
`;

async function expectColours(page: Page, ...colours: string[]): Promise<void> {
  await page.waitForFunction((colours) => {
    const canvas = document.querySelector<HTMLCanvasElement>("#board")!;
    const { data } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height);
    const seen = [...new Set(new Uint32Array(data.buffer))].map((pixel) =>
      [pixel & 255, (pixel >> 8) & 255, (pixel >> 16) & 255].join(" "),
    );
    return colours.every((colour) => seen.includes(colour));
  }, colours);
}

const runsOf = async (page: Page) => (await savedRle(page)).replace(/^[#x].*|\n/gm, "");

const openFile = (page: Page, name: string, text: string) =>
  page.setInputFiles("#file", { name, mimeType: "text/plain", buffer: Buffer.from(text) });

async function setRule(page: Page, rule: string): Promise<void> {
  await page.getByLabel("Rule").fill(rule);
  await keys(page, "Enter");
}

async function dropTable(page: Page, name: string): Promise<void> {
  await page.evaluate((text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "any.rule"));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  }, table(name));
}

void test("states have their rule's colours, near and far, alone and in a session", async () => {
  const page = await open();
  await pauseAtStart(page);
  assert.ok(await page.isHidden("#state"));
  await press(page, "Wireworld");
  await expectText(page, "board-kind", /WireWorld/);
  const [head, tail, wire] = ["96 176 255", "255 255 255", "200 112 32"];
  await expectColours(page, "0 0 0", head, tail, wire);
  await page.getByLabel("Session name").fill("wires");
  await press(page, "Create");
  await expectText(page, "current-session", "wires");
  const guest = await open(page.url());
  await expectColours(guest, head, tail, wire);
  await keys(guest, ...Array<string>(6).fill("-"));
  await expectText(guest, "scale", /cells\/px/);
  await guest.locator("#working").waitFor({ state: "hidden" });
  await expectColours(guest, head, wire);
});

void test("drawing, moving, cutting, placing, Undo and a reload keep states", async () => {
  const page = await openEmpty("rule=Star Wars");
  await keys(page, "d", "Enter", "]", "ArrowRight", "Enter");
  await page.getByLabel("State", { exact: true }).fill("9");
  await keys(page, "d", "ArrowRight", "Enter");
  assert.equal(await runsOf(page), "ABC!");
  await keys(page, "[", "[", "Enter");
  assert.equal(await runsOf(page), "ABA!");
  await keys(page, "z", "s", "Enter", "ArrowLeft", "Enter", "Enter", "ArrowDown", "Enter");
  await page.locator("#working[hidden]").waitFor({ state: "attached" });
  assert.equal(await runsOf(page), "A$.BC!");
  await press(page, "Cut");
  await expectBoard(page, 0, 1);
  await keys(page, "p", "m", "ArrowUp", "ArrowRight", "Enter");
  await expectBoard(page, 0, 3);
  const drawing = await runsOf(page);
  assert.match(drawing, /^A\.?CB!$/);
  await keys(page, "n");
  await expectText(page, "generation", "1");
  await page.reload();
  await expectText(page, "generation", "1");
  await keys(page, "b");
  assert.equal(await runsOf(page), drawing);
});

void test("a change of rule keeps the drawing, or is refused", async () => {
  const page = await openPaused("3o!", 3);
  await setRule(page, "Star Wars");
  await expectText(page, "board-kind", /345\/2\/4/);
  await openFile(page, "row.mcl", "#MCell 4.20\n#GAME Generations\n#RULE 345/2/4\n#L ABCC\n");
  await pauseAtStart(page);
  await expectBoard(page, 0, 4);
  for (const rule of ["Brian's Brain", "B3/S23"]) {
    await setRule(page, rule);
    await expectText(page, "error-text", /tate \d is not in the rule/);
    assert.equal(await runsOf(page), "AB2C!");
  }
  await setRule(page, "WireWorld:T20,20");
  await expectText(page, "board-kind", /WireWorld · 20×20 torus/);
  assert.equal(await runsOf(page), "AB2C!");
});

void test("a rule file stays with its board, through a reload and in a link", async () => {
  const page = await openEmpty();
  await openFile(page, "Paint.rule", table("Paint"));
  await expectText(page, "board-kind", /Paint/);
  await page.getByLabel("State", { exact: true }).fill("255");
  await keys(page, "d", "Enter");
  await page.waitForURL(/yO/);
  await page.reload();
  for (const each of [page, await open(page.url())])
    await expectColours(each, "0 0 40", "250 0 250");
  await openFile(page, "pair.rle", "x = 2, y = 1, rule = Paint\nAB!");
  await expectColours(page, "255 0 0", "0 255 0");
});

void test("a session's own table is needed to take its board away, and nothing is lost", async () => {
  const host = await openEmpty();
  await dropTable(host, "Secret");
  await expectText(host, "board-kind", /Secret/);
  await host.getByLabel("Session name").fill("secret");
  await press(host, "Create");
  await expectText(host, "current-session", "secret");
  const guest = await open(host.url());
  await expectBoard(guest, 0, 0);
  await keys(guest, "d", "]", "Enter", "[", "Enter", "z");
  assert.equal(await runsOf(guest), "B!");
  await press(guest, "Leave");
  await expectText(guest, "error-text", /still in it.*open Secret\.rule/);
  await press(host, "Leave");
  await host.locator("#inside-session").waitFor({ state: "hidden" });
  assert.equal(await runsOf(host), "B!");

  server.command("session", "delete", "secret");
  await expectText(guest, "error-text", /open its \.rule file/);
  await guest.reload();
  await expectText(guest, "error-text", /open its \.rule file/);
  await dropTable(guest, "Secret");
  await expectBoard(guest, 0, 1);
  assert.equal(await runsOf(guest), "B!");
});
