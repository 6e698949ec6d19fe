import assert from "node:assert/strict";
import { test } from "node:test";
import { checksumOf, Encoding, type End, FateKind, type Frame, Topology } from "lifestream";
import { collect, cutAfter, useServer } from "./common.js";

const { server, client, crash } = useServer();
const soup = (width: number, height: number, density = 0.4) => ({
  width,
  height,
  density,
  seed: 7,
});
const contents = (frames: Frame[]) => frames.map((frame) => ({ ...frame }));
const MEGABYTE = 1 << 20;

void test("a frame gives its cells as an array, points, text or a board", async () => {
  const life = client();
  const frame = await life.advance("bo$2bo$3o!", { generations: 4, view: { checksum: true } });
  const data = Uint8Array.of(0, 1, 0, 0, 0, 1, 1, 1, 1);
  assert.deepEqual(frame.array(), { x: 1n, y: 1n, width: 3, height: 3, data });
  assert.deepEqual(frame.points()[0], { x: 2n, y: 1n });
  assert.equal(checksumOf(frame.points()), frame.checksum);
  assert.throws(() => frame.text(), { field: "view.encoding" });
  const next = await life.advance(frame.toBoard(), {
    generations: 4,
    view: { encoding: Encoding.RLE },
  });
  assert.match(next.text(), /Pos=2,2 Gen=8/);
  assert.equal(
    (
      await life.advance([
        [1, 1],
        [1, 0],
      ])
    ).population,
    4n,
  );
});

for (const [name, board, view] of [
  ["bitmaps on the plane", "r-pentomino", {}],
  ["bitmaps that die out", "diehard", {}],
  ["points", "r-pentomino", { encoding: Encoding.POINTS }],
  ["a zoomed viewport", "acorn", { zoom: 1, viewport: { x: -13, y: -5, width: 21, height: 9 } }],
  ["a torus under B0", { soup: soup(37, 20), topology: Topology.TORUS, rule: "B03/S23" }, {}],
  ["a tube", { pattern: "r-pentomino", rule: "B3/S23:T0,20" }, {}],
] as const) {
  void test(`deltas through a crash give the full frames: ${name}`, async () => {
    const options = { startGeneration: 2, endGeneration: 400, stride: 3, view };
    const expected = await collect(client().simulate(board, options));
    const cuts = [700, 300];
    const life = client({ fetch: cutAfter(cuts, crash) });
    const broken = { ...options, maxFramesPerMessage: 2, view: { ...view, deltas: true } };
    assert.deepEqual(contents(await collect(life.simulate(board, broken))), contents(expected));
    assert.deepEqual([expected.length, cuts], [134, []]);
  });
}

void test("a crash between the parts of a delta loses nothing", async () => {
  const board = { soup: soup(6001, 6000), topology: Topology.TORUS };
  const options = { endGeneration: 7, stride: 3 };
  const expected = await collect(client().simulate(board, options));
  // A frame has 4.3 MB, in a part of nearly 4 and the rest.
  const cuts = [8.4 * MEGABYTE];
  const life = client({ fetch: cutAfter(cuts, crash) });
  const frames = await collect(life.simulate(board, { ...options, view: { deltas: true } }));
  assert.deepEqual(contents(frames), contents(expected));
  assert.deepEqual([frames.map(({ generation }) => generation), cuts], [[0n, 3n, 6n, 7n], []]);
  const last = frames[3]!;
  assert.equal(
    last.array().data.reduce((sum, cell) => sum + cell, 0),
    Number(last.population),
  );
});

void test("the parts of every encoding are joined", async () => {
  const [life, board] = [client(), { soup: soup(2200, 2200, 0.3) }];
  const first = async (encoding: Encoding) =>
    (await collect(life.simulate(board, { view: { encoding } }), 1))[0]!;
  const whole = await life.advance(board, { generations: 0 });
  for (const encoding of [Encoding.POINTS, Encoding.GRID, Encoding.MATRIX]) {
    const tooLarge = life.advance(board, { generations: 0, view: { encoding } });
    await assert.rejects(tooLarge, { reason: "FRAME_TOO_LARGE" });
    const read = { ...(await first(encoding)).toBoard(), width: 2200, height: 2200 };
    assert.deepEqual((await life.advance(read, { generations: 0 })).cells, whole.cells);
  }
});

for (const interactive of [false, true]) {
  void test(`a glider beyond 2^53 keeps its place, over ${interactive ? "a WebSocket" : "fetch"}`, async () => {
    const far = 2n ** 60n + 1n;
    const x = [1n, 2n, 0n, 1n, 2n].map((column) => column + far);
    const y = [0n, 1n, 2n, 2n, 2n].map((row) => row - far);
    let [moves, sinceBreak, hasBroken] = [0n, 0, false];
    // Endless, so that it cannot all be in a buffer when the server dies.
    const frames = client({ interactive }).simulate(
      { points: { x, y }, generation: far },
      {
        stride: 4,
        framesPerSecond: 500,
        view: { deltas: true },
        onRetry: () => (hasBroken = true),
      },
    );
    for await (const frame of frames) {
      assert.equal(frame.generation, far + 4n * moves);
      assert.deepEqual(
        frame.points(),
        x.map((x, i) => ({ x: x + moves, y: y[i]! + moves })),
      );
      if (++moves === 20n) await crash();
      if (hasBroken && ++sinceBreak === 20) break;
    }
    assert.equal(sinceBreak, 20);
  });
}

void test("a silent server is left, and the stream goes on when it is back", async () => {
  const causes: string[] = [];
  const onRetry = ({ message }: Error) => {
    causes.push(message);
    server.signal("SIGCONT");
  };
  let next = 0n;
  const frames = client({ silenceSeconds: 1 }).simulate("glider", {
    framesPerSecond: 100,
    onRetry,
  });
  for await (const { generation } of frames) {
    assert.equal(generation, next++);
    if (causes.length > 0) break;
    if (generation === 3n) server.signal("SIGSTOP");
  }
  assert.match(causes[0]!, /silent for 1 s/);
});

void test("long work reports progress, and a signal ends it", async () => {
  const [stop, board] = [new AbortController(), { soup: soup(2000, 2000), rule: "B34/S34" }];
  const onProgress = (reached: bigint) => stop.abort(new RangeError(`at ${reached}`));
  const frames = client().simulate(board, {
    startGeneration: 1e12,
    signal: stop.signal,
    onProgress,
  });
  await assert.rejects(frames.next(), /^RangeError: at \d+$/);
});

void test("fates come from a stream's end, Analyze and Identify", async () => {
  const [life, ends] = [client(), [] as End[]];
  await collect(
    life.simulate("diehard", { stopWhenSettled: true, onEnd: (end) => ends.push(end) }),
  );
  const fate = await life.analyze("diehard");
  assert.deepEqual([fate.kind, fate.generation], [FateKind.EXTINCT, 130n]);
  assert.deepEqual(
    ends.map((end) => end.fate),
    [fate],
  );
  const [commonest] = (await life.identify("r-pentomino")).objects;
  assert.deepEqual([commonest?.name, commonest?.count], ["block", 8n]);
});

void test("a reader far behind on a WebSocket hangs up, and misses nothing", async () => {
  const [life, board] = [client({ interactive: true }), { soup: soup(4000, 4000) }];
  let retries = 0;
  const frames = life.simulate(board, { endGeneration: 19, onRetry: () => retries++ });
  await frames.next();
  // While another reader takes 120 MB, the server sends this one its 40.
  await collect(life.simulate(board), 60);
  const generations = (await collect(frames)).map(({ generation }) => Number(generation));
  assert.deepEqual(
    generations,
    Array.from({ length: 19 }, (_, index) => index + 1),
  );
  assert.ok(retries > 0);
});
