import type { Attempt } from "./attempt.js";
import type { CallOptions, Connection } from "./connection.js";
import {
  LifeService,
  type SearchSoupsRequest,
  SearchSoupsRequestSchema,
} from "./generated/life/v1/life_service_pb.js";
import type { ObjectCount, SoupResult } from "./generated/life/v1/object_pb.js";
import { build, type Input } from "./input.js";

export interface Census {
  /** Every soup before this is counted. */
  nextIndex: bigint;
  /** The totals so far, commonest first. */
  objects: ObjectCount[];
  /** The notable soups, or with `eachSoup` all of them. The list grows as the search goes on. */
  soups: SoupResult[];
}

export interface SearchOptions extends CallOptions, Input<SearchSoupsRequest> {
  onProgress?: (census: Census) => void;
}

const commonestFirst = (a: ObjectCount, b: ObjectCount): number =>
  Number(b.count - a.count) || (a.apgcode < b.apgcode ? -1 : 1);

/** A resumed stream finds every kind and record anew, so its soups are judged again here. */
class Records {
  private readonly kinds = new Set<string>();
  private lifespan = -1n;

  /** Says whether the soup is notable, and takes away a lifespan that is no record. */
  judge(soup: SoupResult): boolean {
    const known = this.kinds.size;
    for (const { apgcode } of soup.objects) this.kinds.add(apgcode);
    if ((soup.lifespan ?? -1n) > this.lifespan) this.lifespan = soup.lifespan!;
    else delete soup.lifespan;
    return soup.unsettled || soup.lifespan !== undefined || this.kinds.size > known;
  }
}

export async function search(
  connection: Connection,
  { signal, onRetry, onProgress, ...fields }: SearchOptions,
): Promise<Census> {
  const request = build(SearchSoupsRequestSchema, fields);
  const end = request.count === undefined ? undefined : request.firstIndex + request.count;
  const [totals, records] = [new Map<string, ObjectCount>(), new Records()];
  let census: Census = { nextIndex: request.firstIndex, objects: [], soups: [] };
  const open = (attempt: Attempt) => {
    const firstIndex = census.nextIndex;
    const rest = { ...request, firstIndex, count: end === undefined ? end : end - firstIndex };
    return connection.stream(LifeService.method.searchSoups, rest, attempt);
  };
  for await (const { nextIndex, objects, soups } of connection.resume(open, { signal, onRetry })) {
    for (const object of objects) {
      const count = object.count + (totals.get(object.apgcode)?.count ?? 0n);
      totals.set(object.apgcode, { ...object, count });
    }
    for (const soup of soups) if (records.judge(soup) || request.eachSoup) census.soups.push(soup);
    census = { ...census, nextIndex, objects: [...totals.values()].sort(commonestFirst) };
    onProgress?.(census);
    if (nextIndex === end) break;
  }
  return census;
}
