import assert from "node:assert/strict";
import { test } from "node:test";
import { ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { Code, connect, LifeService, type LifestreamError } from "lifestream";
import { collect, useServer } from "./common.js";
import { Server } from "./server.js";

const { server, client } = useServer("--max-streams", "1", "--max-request-bytes", "1MiB");

void test("the server's refusals have a code, a reason and a field, on every transport", async () => {
  const refusal = { code: Code.InvalidArgument, reason: "PARSE_ERROR", field: "board.pattern" };
  const huge = new Uint8Array(3 << 20);
  for (const life of [client(), client({ interactive: true })]) {
    await assert.rejects(life.advance("3o?"), refusal);
    await assert.rejects(life.simulate("3o?").next(), refusal);
    await assert.rejects(life.advance(huge), { reason: "LIMIT_EXCEEDED" });
    await assert.rejects(life.simulate(huge).next(), { reason: "LIMIT_EXCEEDED" });
  }
  await assert.rejects(client({ token: "wrong" }).info(), { reason: "BAD_TOKEN" });
  await assert.rejects(client({ token: "wrong" }).play("glider"), { reason: "BAD_TOKEN" });
});

void test("input that could be misread is refused, with its field", async () => {
  for (const [board, options, field, message] of [
    ["glider", { generations: 2 ** 53 }, "generations", /use a bigint/],
    ["glider", { generations: -1 }, "generations", /out of range/],
    ["glider", { generations: 1.5 }, "generations", /1\.5/],
    ["glider", { generations: null }, "generations", /null/],
    ["glider", { generation: 5 }, "generation", /no such field/],
    ["glider", { view: { encoding: "rle" } }, "view.encoding", /is a string/],
    ["glider", { generations: " " }, "generations", /is a string/],
    [[[1, 2]], {}, "board.pattern", /2/],
    [new ArrayBuffer(4), {}, "board", /expected an object/],
    [{ points: { x: [1e17], y: [0] } }, {}, "board.points.x", /use a bigint/],
    [{ pattern: "glider", soup: {} }, {}, "board.soup", /cannot go with pattern/],
    [{ soup: 5 }, {}, "board.soup", /expected an object/],
  ] as const)
    await assert.rejects(client().advance(board as never, options as never), { field, message });
});

void test("a token goes to another machine only with TLS or permission", () => {
  const token = "secret";
  for (const address of ["life.example:50051", "http://127.0.0.1.example"])
    assert.throws(() => connect(address, { token }), /without TLS/);
  assert.throws(() => connect("life.example", { token: "" }).setToken(token), /without TLS/);
  for (const address of ["https://life.example", "localhost:1", "[::1]:1"])
    assert.equal(connect(address, { token }).token, token);
  assert.equal(connect("life.example", { token, allowPlaintext: true }).token, token);
  assert.throws(() => connect("localhost:1", { token: "secret\n" }), /line break/);
  assert.throws(() => connect("grpc://localhost:1"), { field: "address" });
});

void test("a busy server is tried again", async () => {
  const [life, reasons] = [client(), [] as unknown[]];
  const play = await life.play("glider");
  const onRetry = ({ reason }: LifestreamError) => {
    reasons.push(reason);
    play.close();
  };
  assert.equal((await collect(life.simulate("glider", { endGeneration: 2, onRetry }))).length, 3);
  assert.equal(reasons[0], "SERVER_BUSY");
});

void test("a lost server is given up, and one that never answered at once", async () => {
  let retries = 0;
  const onRetry = () => retries++;
  await server.kill();
  const lost = { code: Code.Unavailable, message: /^cannot reach http:.*ECONNREFUSED/ };
  await assert.rejects(client().info({ onRetry }), lost);
  assert.equal(retries, 0);
  await assert.rejects(client({ retrySeconds: 0.5 }).info({ onRetry }), lost);
  assert.ok(retries > 0);
});

for (const useBinaryFormat of [false, true]) {
  void test(`Connect's own client calls ${useBinaryFormat ? "in protobuf" : "in JSON"}`, async (context) => {
    const open = new Server({});
    context.after(() => open.remove());
    await open.start();
    const life = createClient(
      LifeService,
      createConnectTransport({ baseUrl: `http://${open.address}`, useBinaryFormat }),
    );
    const advance = (value: string) =>
      life.advance({ board: { cells: { case: "pattern", value } } }, { timeoutMs: 60_000 });
    assert.equal((await advance("[[1,1],[1,0]]")).frame?.cells.value, "[[1,1],[1,1]]");
    const refusal = ConnectError.from(await advance("3o?").catch((error: unknown) => error));
    assert.equal(refusal.code, Code.InvalidArgument);
    assert.deepEqual(
      refusal.details.map((detail) => "type" in detail && detail.type),
      ["google.rpc.ErrorInfo"],
    );
  });
}
