import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  another,
  BLOCK,
  button,
  connect,
  expectGenerationOver,
  expectText,
  generation,
  mark,
  newWindow,
  open,
  openPaused,
  press,
  server,
} from "./browser";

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

void test("two tabs see each other's edits, and each undoes only its own", async () => {
  const [host, guest] = await shareBlock("garden");
  await mark(host, "Draw");
  await expectText(guest, "population", "5");
  await mark(guest, "Draw", 400);
  await expectText(host, "population", "6");
  await press(host, "Undo");
  await expectText(guest, "population", "5");
  assert.ok(await button(host, "Undo").isDisabled());
  await press(guest, "Step");
  await expectText(host, "generation", "1");
  await expectText(host, "population", "4");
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

void test("a deleted session stops looking alive, and another server does not say that it was deleted", async (context) => {
  const [host, guest] = await shareBlock("brief");
  const other = await another(context, { flags: ["--allow-origin", `http://${server.address}`] });
  await connect(guest, other.address);
  await expectText(guest, "error-text", "There is no session brief");
  server.command("session", "delete", "brief");
  await expectText(host, "error-text", "The session brief was deleted.");
  assert.ok((await host.isHidden("#playback")) && (await host.isHidden("#inside-session")));
  assert.equal(await host.locator("#stage.stale").count(), 1);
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
