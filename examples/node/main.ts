// Streams a pattern's generations, and prints the population of each.

import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { connect, LifestreamError } from "lifestream";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { server: { type: "string" }, until: { type: "string", default: "1103" } },
});
const board = positionals[0] ? await readFile(positionals[0]) : "r-pentomino";

try {
  const frames = connect(values.server).simulate(board, { endGeneration: BigInt(values.until) });
  for await (const frame of frames)
    console.log(`generation ${frame.generation}: ${frame.population} alive`);
} catch (error) {
  if (!(error instanceof LifestreamError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
