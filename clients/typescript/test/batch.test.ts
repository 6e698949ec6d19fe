import assert from "node:assert/strict";
import { test } from "node:test";
import { Encoding, Topology } from "lifestream";
import { cutAfter, useServer } from "./common.js";

// So small that every batch of boards here is split.
const { client, crash } = useServer("--max-request-bytes", "4KiB");
const [width, height, count] = [13, 9, 500];
const size = width * height;
const data = Uint8Array.from({ length: count * size }, (_, i) => Number(Math.sin(i * i) > 0.3));

function stepTorus(cells: Uint8Array, rule: string): Uint8Array {
  const [births, survivals] = rule.split(/[/:]/);
  return cells.map((cell, index) => {
    let around = -cell;
    const [x, y] = [index % width, Math.floor(index / width)];
    for (const dy of [height - 1, 0, 1])
      for (const dx of [width - 1, 0, 1])
        around += cells[((y + dy) % height) * width + ((x + dx) % width)]!;
    return Number((cell ? survivals : births)!.includes(String(around)));
  });
}

void test("a split batch equals a plain stepper, through crashes", async () => {
  const rules = Array.from({ length: count }, (_, i) => ["B3/S23", "B36/S23", "B013/S2"][i % 3]!);
  const expected = rules.flatMap((rule, index) => {
    const history: Uint8Array[] = [data.subarray(index * size, (index + 1) * size)];
    while (history.length <= 7) history.push(stepTorus(history.at(-1)!, rule));
    return [0, 3, 6, 7].map((generation) => history[generation]!);
  });
  const [cuts, progress] = [[15_000, 12_000], [] as number[]];
  const result = await client({ fetch: cutAfter(cuts, crash) }).batch(
    { width, height, data },
    {
      rules,
      topology: Topology.TORUS,
      generations: 7,
      stride: 3,
      onProgress: (done) => progress.push(done),
    },
  );
  assert.deepEqual([result.shape, cuts, progress.at(-1)], [[count, 4, height, width], [], count]);
  assert.ok(Buffer.concat(expected).equals(result.array()));
  const populations = expected.map((cells) => BigInt(cells.filter(Boolean).length));
  assert.deepEqual([...result.populations], populations);
});

void test("soups resume in mid-board, and are those of Advance", async () => {
  const [seed, side, topology] = [2n ** 64n - 2n, 1024, Topology.TORUS];
  const boards = { width: side, height: side, soup: { seed }, count: 3 };
  const cuts = [11 << 20];
  const life = client({ fetch: cutAfter(cuts, crash) });
  const result = await life.batch(boards, { generations: 40, topology });
  assert.deepEqual(cuts, []);
  assert.deepEqual(result, await life.batch(boards, { generations: 40, topology }));
  const soup = { width: side, height: side, seed: 0 };
  const { data } = (await life.advance({ soup, topology }, { generations: 40 })).array();
  assert.deepEqual(result.array().subarray(-data.length), data);
});

void test("packed boards go in, and populations alone can come out", async () => {
  const life = client();
  const half = await life.batch({ width, height, data }, { generations: 2, lastOnly: true });
  const last = { lastOnly: true, encoding: Encoding.NONE };
  const rest = await life.batch({ width, height, bits: half.bits }, { ...last, generations: 3 });
  assert.deepEqual(rest, await life.batch({ width, height, data }, { ...last, generations: 5 }));
  assert.deepEqual([rest.populations.length, rest.bits.length], [count, 0]);
});

void test("a batch that could be misread is refused", async () => {
  const [life, shape] = [client(), { width: 2, height: 2 }];
  await assert.rejects(life.batch({ ...shape, data: new Uint8Array(6) }), /not whole boards of 4/);
  await assert.rejects(
    life.batch({ ...shape, data: Uint8Array.of(0, 255, 0, 0) }),
    /cell 1 is 255/,
  );
  const three = { ...shape, data: new Uint8Array(12) };
  await assert.rejects(life.batch(three, { rules: ["B3/S23", "B2/S"] }), /2 for 3 boards/);
  await assert.rejects(life.batch(three, { generations: 1e15 }), /do not fit in memory/);
});
