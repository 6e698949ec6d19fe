import assert from "node:assert/strict";
import { test } from "node:test";
import { checksumOf, Encoding, type Frame, Topology } from "lifestream";
import { collect, cutAfter, useServer } from "./common.js";

const { client, crash } = useServer();
const contents = (frames: Frame[]) => frames.map((frame) => ({ ...frame }));
const statesOf = (frame: Frame) => [...frame.array().data];

/** Live cells go round the states 1, 2 and 3, whatever is near. */
const ruleFile = `@RULE Cycle
@TABLE
n_states:4
neighborhood:vonNeumann
symmetries:none
var n={0,1,2,3}
var e=n
var s=n
var w=n
1,n,e,s,w,2
2,n,e,s,w,3
3,n,e,s,w,1
`;
const row = { states: { width: 4, height: 1, cells: Uint8Array.of(1, 0, 2, 3) }, ruleFile };
const brain = (width: number, height: number) => ({
  soup: { width, height, density: 0.3, seed: 7 },
  rule: "Brian's Brain",
});

void test("states come unasked, match their checksum, and go back with their table", async () => {
  const life = client();
  const frame = await life.advance(row, { view: { checksum: true } });
  assert.deepEqual(statesOf(frame), [2, 0, 3, 1]);
  assert.deepEqual(frame.points()[1], { x: 2n, y: 0n, state: 3 });
  assert.equal(checksumOf(frame.points()), frame.checksum);
  for (const encoding of [Encoding.STATES, Encoding.POINTS, Encoding.RLE, Encoding.MACROCELL]) {
    const [first] = await collect(life.simulate(row, { view: { encoding } }), 1);
    assert.deepEqual((await life.advance(first!.toBoard())).points(), frame.points());
  }
  const bitmap = await life.advance(row, { view: { encoding: Encoding.BITMAP } });
  assert.deepEqual(statesOf(bitmap), [1, 0, 1, 1]);
  assert.throws(() => bitmap.toBoard(), { field: "view.encoding" });
});

for (const [name, board, view] of [
  ["a torus", { ...brain(24, 16), topology: Topology.TORUS }, {}],
  ["the plane", "wireworld", { deltas: true }],
  ["points", "star-wars", { encoding: Encoding.POINTS, deltas: true }],
  ["a rule file", row, {}],
] as const) {
  void test(`a stream of states through a crash equals an unbroken one: ${name}`, async () => {
    const options = { endGeneration: 99, view: { ...view, checksum: true } };
    const expected = await collect(client().simulate(board, options));
    const cuts = [1500, 1500];
    let crashes = 0;
    const life = client({ fetch: cutAfter(cuts, () => crash().then(() => void crashes++)) });
    const frames = await collect(life.simulate(board, { ...options, maxFramesPerMessage: 2 }));
    assert.deepEqual(contents(frames), contents(expected));
    assert.deepEqual([frames.length, crashes], [100, 2]);
    assert.ok(frames[1]!.points().some(({ state }) => state === 2));
    for (const frame of frames) assert.equal(checksumOf(frame.points()), frame.checksum);
  });
}

void test("states are joined from parts, also of rows and of points", async () => {
  for (const [width, height, density, encoding] of [
    [2200, 2100, 0.005, Encoding.STATES],
    [2_200_000, 2, 0.005, Encoding.STATES],
    [1000, 1000, 0.9, Encoding.POINTS],
  ] as const) {
    const [life, board] = [client(), { soup: { width, height, density }, rule: "/2/3" }];
    const view = { encoding, checksum: true };
    await assert.rejects(life.advance(board, { view }), { reason: "FRAME_TOO_LARGE" });
    const [frame] = await collect(life.simulate(board, { startGeneration: 1, view }), 1);
    const numbers = { encoding: Encoding.NONE, checksum: true };
    const again = await life.advance(frame!.toBoard(), { generations: 0, view: numbers });
    assert.equal(again.checksum, frame!.checksum);
  }
});

void test("a Play keeps its table and the states of its edits through a crash", async () => {
  const play = await client().play(row, { clock: { paused: true } });
  assert.deepEqual(statesOf(play.frame), [1, 0, 2, 3]);
  await play.edit({ setCells: { x: [0, 1], y: [0, 0], states: Uint8Array.of(0, 3) } });
  await crash();
  assert.deepEqual(statesOf(await play.step()), [0, 1, 3, 1]);
  const board = (await play.setView({})).toBoard();
  play.close();
  assert.deepEqual(statesOf(await client().advance(board)), [0, 2, 1, 2]);
});

void test("a session shows its states to a handle that knows nothing of it", async () => {
  const life = client();
  await life.session("cycle").create(row, { paused: true });
  await life.session("cycle").edit({ setCells: { x: [1], y: [0], states: Uint8Array.of(2) } });
  await crash();
  const [watched] = await collect(life.session("cycle").watch(), 1);
  assert.deepEqual(statesOf(watched!), [1, 2, 2, 3]);
  await life.session("cycle").step();
  assert.deepEqual(statesOf(await life.session("cycle").frame()), [2, 3, 3, 1]);
});
