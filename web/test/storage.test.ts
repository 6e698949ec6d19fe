import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { drawBlock, expectBoard, keys, openEmpty } from "./browser";

/** Puts records into the page's store of states, and gives all its keys. */
function store(page: Page, records: [IDBValidKey, unknown][] = []): Promise<string[]> {
  return page.evaluate(
    async (records) => {
      const opening = indexedDB.open("lifestream-states");
      await new Promise((resolve) => opening.addEventListener("success", resolve));
      const transaction = opening.result.transaction("states", "readwrite");
      for (const [key, value] of records) transaction.objectStore("states").put(value, key);
      const keys = transaction.objectStore("states").getAllKeys();
      await new Promise((resolve) => transaction.addEventListener("complete", resolve));
      return keys.result.map(String);
    },
    records as [string, unknown][],
  );
}

void test("old boards go with their strokes, and the newest hundred stay", async () => {
  const page = await openEmpty();
  await drawBlock(page);
  await expectBoard(page, 0, 4);
  const old = Array.from({ length: 110 }, (_, savedAt): [IDBValidKey, unknown][] => [
    [`old${savedAt}`, { startId: "gone", strokeCount: 1, savedAt }],
    [[`old${savedAt}`, 0], {}],
  ]);
  await store(page, old.flat());
  await page.reload();
  await expectBoard(page, 0, 4);
  let stored = await store(page);
  for (let tries = 0; stored.includes("old0") && tries < 1000; tries++) stored = await store(page);
  const has = (key: string) => stored.includes(key);
  assert.deepEqual(["old0", "old0,0", "old20", "old20,0"].map(has), [false, false, true, true]);
});

void test("strokes that were stored before cells had states still draw and erase", async () => {
  const page = await openEmpty();
  await keys(page, "d", "Enter");
  await expectBoard(page, 0, 1);
  const [boardId = ""] = await store(page);
  const marks = [0, 2, 4, 6, 0].map((x, index) => ({ x, y: 0, isAlive: index < 4 }));
  await store(page, [[[boardId, 0], { id: "old", generation: 0n, marks }]]);
  await page.reload();
  await expectBoard(page, 0, 3);
});
