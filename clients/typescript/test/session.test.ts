import assert from "node:assert/strict";
import { test } from "node:test";
import type { Frame } from "lifestream";
import { collect, useServer } from "./common.js";

const { client, crash } = useServer();
const stamp = { pattern: "2o$2o!", x: 40, y: 40 };

void test("a watcher gets every frame through a crash, until the session is deleted", async () => {
  const session = client().session("watched");
  await session.create(
    { soup: { width: 64, height: 64 } },
    { paused: true, generationsPerSecond: 200 },
  );
  const frames: Frame[] = [];
  let [hasBroken, sinceBreak, history] = [false, 0, [] as Frame[]];
  const options = { view: { deltas: true }, onRetry: () => (hasBroken = true) };
  for await (const frame of session.watch(options)) {
    frames.push(frame);
    if (frames.length === 1)
      await session.edit({ stamp }).then(() => session.update({ paused: false }));
    if (frames.length === 20) await crash();
    if (hasBroken && ++sinceBreak === 20) {
      history = await collect(session.watch({ startGeneration: 0 }), frames.length);
      await session.delete();
    }
  }
  assert.ok(history.length >= 40);
  assert.deepEqual(frames.slice(0, history.length), history);
});

void test("a change whose reply is lost lands once", async () => {
  let calls = 0;
  const losingEveryOtherReply: typeof fetch = async (url, init) => {
    const response = await fetch(url, init);
    if (calls++ % 2 === 0) throw new TypeError("fetch failed");
    return response;
  };
  const session = client({ fetch: losingEveryOtherReply, retrySeconds: 60 }).session("once");
  await session.create("glider", { paused: true });
  await session.step(4);
  await session.edit({ stamp });
  const { generation, revision, population } = await session.frame();
  assert.deepEqual([generation, revision, population], [4n, 1n, 9n]);
  await session.delete();
  await assert.rejects(client().session("once").delete(), { reason: "SESSION_NOT_FOUND" });
});

void test("a copy is listed, and a handle keeps out of a later session of its name", async () => {
  const life = client();
  const [first, copy] = [life.session("first"), life.session("copy")];
  await first.create("acorn", { paused: true });
  const saved = await first.export();
  await copy.import(saved);
  assert.deepEqual((await copy.frame()).cells, (await first.frame()).cells);
  assert.deepEqual(
    (await collect(life.sessions())).map(({ sessionId }) => sessionId),
    ["copy", "first"],
  );
  await life.session("first").import(saved, { replace: true });
  await assert.rejects(first.step(), { reason: "SESSION_NOT_FOUND" });
});
