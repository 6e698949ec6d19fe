import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { after, before, test } from "node:test";
import { Server } from "../../clients/typescript/test/server.js";

const token = "example-token";
const server = new Server({ token });
before(() => server.start());
after(() => server.remove());

function run(...words: string[]) {
  const command = ["--import", "tsx", "main.ts", "--server", server.address, ...words];
  const env = { ...process.env, LIFESTREAM_TOKEN: token };
  return spawnSync(process.execPath, command, { env, encoding: "utf8" });
}

void test("it follows the R-pentomino", () => {
  const lines = run().stdout.trimEnd().split("\n");
  assert.deepEqual([lines.length, lines.at(-1)], [1104, "generation 1103: 116 alive"]);
});

void test("it runs a file, and says why it cannot", () => {
  const cases = "../../tests/fixtures/cases";
  assert.match(run(`${cases}/apg-glider.txt`, "--until", "4").stdout, /generation 4: 5 alive\n$/);
  const { status, stderr } = run(`${cases}/refuse-count-nine.rle`);
  assert.equal(status, 1);
  assert.match(stderr, /^board\.file: .*\n$/);
});
