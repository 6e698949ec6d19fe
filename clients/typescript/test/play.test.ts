import assert from "node:assert/strict";
import { test } from "node:test";
import { Encoding } from "lifestream";
import { collect, useServer } from "./common.js";

const { client, crash } = useServer();
const paused = { clock: { paused: true } };
const block = (x: number) => ({ stamp: { pattern: "2o$2o!", x, y: -50 } });

void test("edits, the view and the generation outlast a crash", async (context) => {
  const play = await client().play("glider", paused);
  context.after(() => play.close());
  await Promise.all([play.step(10), play.edit(block(0)), play.step(10), play.edit(block(10))]);
  await play.setView({ encoding: Encoding.RLE });
  const [, frame] = await Promise.all([crash(), play.step(0)]);
  assert.deepEqual([frame.generation, frame.population], [20n, 13n]);
  await crash();
  assert.match((await play.step()).text(), /Gen=21/);
  const populations = [];
  for (const generation of [9, 10, 19, 20])
    populations.push((await play.seek(generation)).population);
  assert.deepEqual(populations, [5n, 9n, 9n, 13n]);
});

void test("a running board gives each frame once, through a crash", async (context) => {
  const life = client();
  const play = await life.play("acorn", { clock: { stride: 3 }, view: { deltas: true } });
  context.after(() => play.close());
  const frames = await collect(play, 20);
  await crash();
  frames.push(...(await collect(play, 20)));
  const expected = await collect(life.simulate("acorn", { stride: 3 }), 40);
  assert.deepEqual(frames, expected);
});

void test("a board that has paused by itself stays so after a crash", async (context) => {
  const play = await client().play("glider", { clock: { pauseAt: 2 } });
  context.after(() => play.close());
  await collect(play, 3);
  await crash();
  for (let turn = 0; turn < 5; turn++) assert.equal((await play.setView({})).generation, 2n);
});

void test("a refusal has its reason and changes nothing, and a long seek can be cancelled", async () => {
  const board = { soup: { width: 2000, height: 2000 }, rule: "B34/S34" };
  const play = await client().play(board, {
    ...paused,
    view: { encoding: Encoding.NONE },
    onProgress: () => void play.cancel(),
  });
  await assert.rejects(play.edit(block(0)), { reason: "OFF_BOARD" });
  await crash();
  assert.equal((await play.seek(1e12)).generation, 0n);
  play.close();
  await assert.rejects(play.step(), /closed/);
  await assert.rejects(client().play("3o?"), { reason: "PARSE_ERROR", field: "board.pattern" });
});
