import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  another,
  BLOCK,
  button,
  caller,
  connect,
  drawBlock,
  expectBoard,
  expectGenerationOver,
  expectText,
  generation,
  mark,
  newWindow,
  open,
  openPaused,
  press,
  savedCells,
  server,
} from "./browser";
import { networkTo } from "./proxy";

async function shareBlock(name: string): Promise<[Page, Page]> {
  const host = await openPaused(BLOCK, 4);
  await host.getByLabel("Session name").fill(name);
  await button(host, "Create").dblclick();
  await expectText(host, "current-session", name);
  const guest = await open(host.url());
  await expectText(guest, "population", "4");
  assert.ok(await host.isHidden("#error"));
  return [host, guest];
}

void test("Undo works until anyone else edits or steps, and then says why (in any browser)", async () => {
  const [host, guest] = await shareBlock("garden");
  await mark(host, "Draw");
  await mark(host, "Draw", 200);
  await mark(host, "Erase");
  await expectText(guest, "population", "5");
  await press(host, "Undo");
  await expectText(guest, "population", "6");
  await mark(guest, "Draw", 400);
  await expectText(host, "population", "7");
  await press(host, "Undo");
  await expectText(host, "error-text", /has been changed since/);
  assert.ok(await button(host, "Undo").isDisabled());
  await press(host, "Step");
  await expectBoard(guest, 1, 4);
  await press(guest, "Undo");
  await expectText(guest, "error-text", /another generation/);
});

void test("on a slow line, no button overtakes a stroke and leaving loses none", async (context) => {
  server.command("session", "create", "slow", "2o$2o!", "--paused");
  const network = await networkTo(context, server.address);
  const page = await open(`${network.url}?session=slow`);
  await expectBoard(page, 0, 4);
  network.latencyMs = 400;
  await drawBlock(page);
  await press(page, "Clear the board");
  await press(page, "Clear it");
  await drawBlock(page);
  await press(page, "Step");
  await drawBlock(page);
  await press(page, "Leave");
  await page.locator("#outside-session").waitFor();
  await expectBoard(page, 1, 8);
  assert.match(server.command("session", "show", "slow"), /population 8,/);
});

void test("strokes that wait when the tab closes still land", async (context) => {
  server.command("session", "create", "closing", "--size", "40x40", "--paused");
  const network = await networkTo(context, server.address);
  const page = await open(`${network.url}?session=closing`);
  await expectBoard(page, 0, 0);
  const witness = await open(`http://${server.address}/?session=closing`);
  network.latencyMs = 2000;
  await drawBlock(page);
  await drawBlock(page);
  await page.close({ runBeforeUnload: true });
  await expectBoard(witness, 0, 8);
});

void test("an owner is asked for the token, and strokes wait for the right one", async (context) => {
  const callers = `[anonymous]\nrole = "guest"\n${caller("maker", "member")}`;
  const wall = await another(context, { callers });
  const page = await open(`http://${wall.address}/#topology=infinite`);
  await connect(page, wall.address, "maker");
  await page.getByLabel("In it, others may").selectOption("1");
  await page.getByLabel("Session name").fill("mine");
  await press(page, "Create");
  await expectText(page, "current-session", "mine");
  await page.reload();
  await expectText(page, "error-text", /enter your token/);
  assert.match(page.url(), /session=mine/);
  await connect(page, wall.address, "maker");
  await expectBoard(page, 0, 0);
  await connect(page, wall.address, "wrong");
  await expectText(page, "status", "Needs a token");
  await page.locator("#board").focus();
  await drawBlock(page);
  await connect(page, wall.address, "maker");
  await expectBoard(page, 0, 4);
});

void test("a guest over a quota is told how long to wait, and loses nothing", async (context) => {
  const callers = `[anonymous]\nrole = "guest"\nmax_request_ids = 1\n${caller("maker", "member")}`;
  const wall = await another(context, { callers });
  const flags = ["--size", "40x40", "--paused", "--sharing", "draw", "--token", "maker"];
  wall.command("session", "create", "wall", ...flags);
  const page = await open(`http://${wall.address}/?session=wall`);
  await expectBoard(page, 0, 0);
  await mark(page, "Draw", 400);
  await expectBoard(page, 0, 1);
  await page.keyboard.press("ArrowRight");
  await drawBlock(page);
  await expectText(page, "offline", /strokes are kept, and will land in about 7\d minutes/);
  await connect(page, wall.address, "maker");
  await expectBoard(page, 0, 5);
});

void test("leaving by picking a pattern is said, and a server of admins offers no privacy", async () => {
  const [host] = await shareBlock("open");
  assert.ok((await host.isHidden("#sharing")) && (await host.isVisible("#no-privacy")));
  await press(host, "Glider");
  await expectText(host, "notice-text", /left the session open/);
  await press(host, "Undo");
  await expectText(host, "current-session", "open");
});

void test("the list goes on beyond a hundred sessions", async (context) => {
  const busy = await another(context, {});
  const create = (_: unknown, index: number) =>
    fetch(`http://${busy.address}/life.v1.SessionService/CreateSession`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        sessionId: `s${100 + index}`,
        paused: true,
        board: { pattern: BLOCK },
      }),
    });
  await Promise.all(Array.from({ length: 101 }, create));
  const page = await open(`http://${busy.address}/`);
  await press(page, "Show more");
  await button(page, "s200").waitFor();
});

void test("clearing asks first, and a double click on Join only joins", async () => {
  server.command("session", "create", "precious", "2o$2o!", "--paused");
  const page = await open(undefined, await newWindow(1366, 640));
  await button(page, "precious").waitFor();
  await page.getByLabel("Session name").fill("precious");
  await button(page, "Join").dblclick({ delay: 120 });
  await expectText(page, "current-session", "precious");
  await button(page, "Clear the board").dblclick();
  await press(page, "Cancel");
  assert.match(server.command("session", "show", "precious"), /population 4, revision 0/);
  await press(page, "Clear the board");
  await press(page, "Clear it");
  await expectText(page, "population", "0");
});

void test("an edit whose reply is lost is sent again with the same request id", async () => {
  const [host] = await shareBlock("lossy");
  let tries = 0;
  await host.route("**/EditSession", async (route) => {
    if (++tries > 1) return route.continue();
    await route.fetch();
    await route.abort();
  });
  await Promise.all([host.waitForResponse("**/EditSession"), mark(host, "Draw")]);
  assert.equal(tries, 2);
  assert.match(server.command("session", "show", "lossy"), /population 5, revision 1,/);
});

void test("what is done during a long outage lands after it, and every page carries on", async () => {
  const [host, guest] = await shareBlock("sturdy");
  const alone = await open();
  await expectGenerationOver(alone, 9);
  await server.kill();
  for (const page of [host, guest, alone]) await expectText(page, "status", "Disconnected");
  await expectText(host, "offline", /Is the server running/);
  const lastSeen = await generation(alone);
  await host.clock.install();
  await mark(host, "Draw");
  await host.getByLabel("Speed").press("Home");
  for (let tries = 0; tries < 15; tries++) {
    await Promise.all([
      host.waitForEvent("requestfailed", (request) => request.url().endsWith("EditSession")),
      host.clock.fastForward(5000),
    ]);
  }
  await server.start();
  await expectText(guest, "population", "5");
  for (const page of [host, guest]) await expectText(page, "speed-text", "1 gen/s");
  await expectGenerationOver(alone, lastSeen);
  for (const page of [host, guest, alone])
    assert.ok((await page.isHidden("#offline")) && (await page.isHidden("#error")));
});

void test("a deleted session becomes a private board, and another server does not say that it was deleted", async (context) => {
  const [host, guest] = await shareBlock("brief");
  const other = await another(context, { flags: ["--allow-origin", `http://${server.address}`] });
  await connect(guest, other.address);
  await expectText(guest, "error-text", "There is no session called brief.");
  await mark(host, "Draw");
  await expectText(host, "population", "5");
  server.command("session", "delete", "brief");
  // If a call meets the deletion before the watch does, it cannot tell that from an end of sharing.
  await expectText(
    host,
    "notice-text",
    /^The session brief was deleted(, or is no longer shared)?\. This board is now your own/,
  );
  assert.equal((await savedCells(host)).size, 5);
});

void test("eight tabs of one browser all run", async () => {
  server.command("session", "create", "crowded", "3o!");
  const [window, tabs] = [await newWindow(500, 400), [] as Page[]];
  for (let index = 0; index < 8; index++) {
    tabs.push(
      await open(`http://${server.address}/${index % 2 ? "?session=crowded" : ""}`, window),
    );
  }
  for (const tab of tabs) {
    await expectGenerationOver(tab, 0);
    await expectGenerationOver(tab, (await generation(tab)) + 5);
  }
});
