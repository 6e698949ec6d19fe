import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { ClientError, Status } from "nice-grpc";
import { ErrorInfo, RichClientError } from "nice-grpc-error-details";
import { type Cell, checksum, verifiedCells } from "../src/cells.js";
import { connect } from "../src/client.js";
import { Encoding, Frame } from "../src/generated/life/v1/frame.js";
import { reason, simulate } from "../src/resume.js";
import { Server } from "./server.js";

const token = "example-token";
const server = new Server({ token });
const view = { encoding: Encoding.ENCODING_BITMAP, checksum: true };

before(() => server.start());
after(() => server.remove());

void test("the checksum is the documented one", () => {
  const cells: Cell[] = [
    [0n, 0n],
    [-1n, 2n],
  ];
  assert.equal(checksum(cells), 17921787208105288636n);
  assert.throws(() => verifiedCells(Frame.create({ checksum: 1n })), /checksum/);
});

void test("the program follows the R-pentomino", async () => {
  const command = ["--import", "tsx", "src/main.ts", "--server", server.address];
  const env = { ...process.env, LIFESTREAM_TOKEN: token };
  const { stdout } = await promisify(execFile)(process.execPath, command, { env });
  const lines = stdout.trimEnd().split("\n");
  assert.equal(lines.length, 1104);
  assert.equal(lines.at(-1), "generation 1103: 116 alive");
});

void test("a glider beyond 2^53 keeps its place across a crash", async (context) => {
  const { client, channel } = connect(server.address, token);
  context.after(() => channel.close());
  const far = 2n ** 60n + 1n;
  const x = [1n, 2n, 0n, 1n, 2n].map((column) => column + far);
  const y = [0n, 1n, 2n, 2n, 2n].map((row) => row - far);
  const board = { points: { x, y }, generation: far };
  // Endless, so that it cannot all be in a buffer when the server dies.
  const request = { board, view, stride: 4n, framesPerSecond: 200 };

  let [moves, framesSinceBreak, hasBroken] = [0n, 0, false];
  for await (const frame of simulate(client, request, { onRetry: () => (hasBroken = true) })) {
    assert.equal(frame.generation, far + 4n * moves);
    assert.deepEqual(
      verifiedCells(frame),
      x.map((_, i) => [x[i] + moves, y[i] + moves]),
    );
    if (++moves === 20n) {
      await server.kill();
      await server.start();
    }
    if (hasBroken && ++framesSinceBreak === 20) break;
  }
  assert.equal(framesSinceBreak, 20);
});

void test("a refusal is thrown with its reason", async (context) => {
  const { client, channel } = connect(server.address, token);
  context.after(() => channel.close());
  const frames = simulate(client, { board: { pattern: "[[0,1],[2]]" } });
  await assert.rejects(frames.next(), (error) => reason(error) === "PARSE_ERROR");
});

void test("only breaks are retried, and not for ever", async () => {
  const panic = ErrorInfo.fromPartial({ reason: "PANIC" });
  const cases: [ClientError, number][] = [
    [new ClientError("", Status.UNAVAILABLE, "refused"), 3],
    [new ClientError("", Status.INTERNAL, "reset by a proxy"), 3],
    [new ClientError("", Status.UNKNOWN, "cut by a proxy"), 3],
    [new RichClientError("", Status.INTERNAL, "a bug", [panic]), 1],
    [new ClientError("", Status.INVALID_ARGUMENT, "a bad board"), 1],
  ];
  for (const [error, expectedCalls] of cases) {
    let calls = 0;
    const fail = () => {
      calls++;
      throw error;
    };
    await assert.rejects(simulate({ simulate: fail }, {}, { delaysMs: [0, 0] }).next(), error);
    assert.equal(calls, expectedCalls, error.details);
  }
});
