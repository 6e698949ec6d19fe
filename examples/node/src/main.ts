// Streams a pattern's generations, checks each, and prints its population.

import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { ClientError, Status } from "nice-grpc";
import { verifiedCells } from "./cells.js";
import { connect } from "./client.js";
import { Encoding } from "./generated/life/v1/frame.js";
import { simulate } from "./resume.js";

const R_PENTOMINO = ".OO\nOO.\n.O.\n";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    server: { type: "string", default: "127.0.0.1:50051" },
    until: { type: "string", default: "1103" },
  },
});
const request = {
  board: positionals[0] ? { file: await readFile(positionals[0]) } : { pattern: R_PENTOMINO },
  view: { encoding: Encoding.ENCODING_BITMAP, checksum: true },
  // Never through Number, which corrupts values over 2^53.
  endGeneration: BigInt(values.until),
  maxFramesPerMessage: 64,
};

const { client, channel } = connect(values.server, process.env.LIFESTREAM_TOKEN);
const onRetry = (error: ClientError) => console.warn(`${Status[error.code]}; trying again`);
try {
  for await (const frame of simulate(client, request, { onRetry })) {
    console.log(`generation ${frame.generation}: ${verifiedCells(frame).length} alive`);
  }
} catch (error) {
  if (!(error instanceof ClientError)) throw error;
  console.error(`${Status[error.code]}: ${error.details}`);
  process.exitCode = 1;
} finally {
  channel.close();
}
