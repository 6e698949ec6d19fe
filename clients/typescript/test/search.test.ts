import assert from "node:assert/strict";
import { test } from "node:test";
import type { Census } from "lifestream";
import { cutAfter, useServer } from "./common.js";

const { client, crash } = useServer();

void test("a search through a crash has the same counts and notable soups", async () => {
  // The first message of an endless search is a place at which to crash.
  const [stop, request] = [new AbortController(), { seedPrefix: "k_test", firstIndex: 5 }];
  let [hasBroken, crashing] = [false, undefined as Promise<void> | undefined];
  const censuses: Census[] = [];
  const endless = client().search({
    ...request,
    signal: stop.signal,
    onRetry: () => (hasBroken = true),
    onProgress(census) {
      if (census.nextIndex > 5n) crashing ??= crash();
      if (hasBroken && census.nextIndex > censuses.at(-1)!.nextIndex) stop.abort();
      censuses.push(census);
    },
  });
  await assert.rejects(endless, { name: "AbortError" });
  const census = censuses.at(-1)!;
  assert.deepEqual(census, await client().search({ ...request, count: census.nextIndex - 5n }));
  assert.deepEqual(
    census.objects
      .slice(0, 2)
      .map(({ name }) => name)
      .sort(),
    ["blinker", "block"],
  );
});

void test("a search that is cut in mid-message counts each soup once", async () => {
  const [request, cuts] = [{ seedPrefix: "k_test", count: 200, eachSoup: true }, [9000]];
  const census = await client({ fetch: cutAfter(cuts, crash), retrySeconds: 60 }).search(request);
  assert.deepEqual([census.soups.length, cuts], [200, []]);
  assert.deepEqual(census, await client().search(request));
});
