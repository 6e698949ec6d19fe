import { after, before } from "node:test";
import { type Client, connect, type ConnectOptions } from "lifestream";
import { Server } from "./server.js";

const token = "a(token)";

/** A server for the tests of one file. */
export function useServer(...flags: string[]) {
  const server = new Server({ token, flags });
  before(() => server.start());
  after(() => server.remove());
  return {
    server,
    client: (options?: ConnectOptions): Client => connect(server.address, { token, ...options }),
    crash: () => server.kill().then(() => server.start()),
  };
}

export async function collect<T>(items: AsyncIterable<T>, count = Infinity): Promise<T[]> {
  const all = [];
  for await (const item of items) if (all.push(item) === count) break;
  return all;
}

/**
 * A `fetch` whose streams end after the given numbers of bytes, one each, when `onCut` has run.
 * So a crash falls at a known place, however much the network had buffered.
 */
export function cutAfter(budgets: number[], onCut: () => Promise<void>): typeof fetch {
  return async (url, init) => {
    const response = await fetch(url, init);
    const isStream = response.headers.get("content-type")?.includes("grpc-web");
    if (!isStream || budgets.length === 0) return response;
    const cutter = new TransformStream<Uint8Array, Uint8Array>({
      async transform(chunk, controller) {
        const room = budgets[0]!;
        controller.enqueue(chunk.subarray(0, room));
        budgets[0] = room - chunk.length;
        if (chunk.length < room) return;
        budgets.shift();
        await onCut();
        controller.terminate();
      },
    });
    return new Response(response.body!.pipeThrough(cutter), response);
  };
}
