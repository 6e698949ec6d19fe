// What the page keeps in the browser: private boards, and actions that a closed tab left waiting.

import { createStore, delMany, get, getMany, promisifyRequest, set, setMany } from "idb-keyval";
import { BoardDocument, type Start, type State, type TimedStroke } from "./model/document";
import type { Mark, Stroke } from "./model/marks";
import type { Queued } from "./model/queue";

interface Saved {
  startId: string;
  state: State;
  /** So many strokes follow those in `state`. Each has a record, so that it is written alone. */
  strokeCount?: number;
  savedAt: number;
}

const DAY_MS = 24 * 3600_000;
/** Older boards are removed, but never the newest hundred. */
const KEPT_MS = 30 * DAY_MS;
const ALWAYS_KEPT = 100;
/** A running board changes with every frame. */
const SAVE_INTERVAL_MS = 500;
/** After that, the server may have forgotten an action's request id, and would perform it twice. */
const SENT_ACTIONS_KEPT_MS = 3600_000;
const LAST_BOARD = "lifestream-last-board";

const starts = createStore("lifestream-starts", "starts");
const states = createStore("lifestream-states", "states");

/** A board's key is its id, and its strokes' keys are arrays, which sort after all strings. */
const strokeKey = (boardId: string, index: number) => [boardId, index];

/** Those of this page, so that Back works even where the browser stores nothing. */
const open = new Map<string, BoardDocument>();
/** Boards with strokes that are not stored yet. */
const unsaved = new Set<BoardDocument>();
let hasSavingFailed = false;

/** A closing page cannot wait for IndexedDB, so it leaves a board's state in local storage. */
const lastStateKey = (boardId: string) => `lifestream-state-${boardId}`;

addEventListener("beforeunload", (event) => {
  for (const { id, state } of unsaved) {
    const text = JSON.stringify(state, (key, value: unknown) =>
      key === "generation" ? String(value) : value,
    );
    const isKept = ifPossible(() => {
      localStorage.setItem(lastStateKey(id), text);
      return !hasSavingFailed;
    });
    if (!isKept) event.preventDefault();
  }
});

function forgetLastState(boardId: string): void {
  ifPossible(() => localStorage.removeItem(lastStateKey(boardId)));
}

/** A board's record, brought up to date with what a closing page left. */
async function loadSaved(id: string): Promise<Saved | undefined> {
  const saved = await get<Saved>(id, states);
  const text = ifPossible(() => localStorage.getItem(lastStateKey(id)));
  if (!saved || !text) return saved;
  const state = JSON.parse(text, (key, value: string) =>
    key === "generation" ? BigInt(value) : value,
  ) as State;
  const latest = { ...saved, state, strokeCount: 0 };
  await set(id, latest, states);
  forgetLastState(id);
  return latest;
}

/** Marks that were stored before cells had states say only whether they are alive. */
function upgraded<Stored extends Stroke>(stroke: Stored): Stored {
  const upgrade = ({ isAlive, ...mark }: Mark & { isAlive?: boolean }) =>
    isAlive === undefined ? mark : { ...mark, state: Number(isAlive) };
  return { ...stroke, marks: stroke.marks.map(upgrade) };
}

/** Saves a board now, and after each change. */
export async function keepSaved(board: BoardDocument, onFailure: () => void): Promise<void> {
  if (open.has(board.id)) return;
  open.set(board.id, board);
  let [saved, timer]: [State | undefined, number | undefined] = [undefined, undefined];
  const save = async () => {
    clearTimeout(timer);
    const [{ state, id, start }, before] = [board, saved?.strokes];
    const strokes = state.strokes.flatMap((stroke, index): [IDBValidKey, unknown][] =>
      stroke === before?.[index] ? [] : [[strokeKey(id, index), stroke]],
    );
    const head: Saved = {
      startId: start.id,
      state: { ...state, strokes: [] },
      strokeCount: state.strokes.length,
      savedAt: Date.now(),
    };
    [saved, timer] = [state, undefined];
    await setMany([[id, head], ...strokes], states);
    if (state.strokes !== board.state.strokes) return;
    unsaved.delete(board);
    forgetLastState(id);
  };
  const fail = () => {
    board.removeEventListener("change", onChange);
    hasSavingFailed = true;
    onFailure();
  };
  const onChange = () => {
    const { strokes, clock } = board.state;
    if (strokes !== saved?.strokes) unsaved.add(board);
    if (strokes !== saved?.strokes || clock !== saved.clock || clock.paused) save().catch(fail);
    else timer ??= window.setTimeout(() => void save().catch(fail), SAVE_INTERVAL_MS);
  };
  board.addEventListener("change", onChange);
  await Promise.all([set(board.start.id, board.start, starts), save()]).catch(fail);
}

export async function loadBoard(id: string): Promise<BoardDocument | undefined> {
  const load = async () => {
    const saved = await loadSaved(id);
    const start = saved && (await get<Start>(saved.startId, starts));
    if (!start) return undefined;
    const keys = Array.from({ length: saved.strokeCount ?? 0 }, (_, index) => strokeKey(id, index));
    const strokes = saved.state.strokes.concat((await getMany(keys, states)) as TimedStroke[]);
    return new BoardDocument(start, { ...saved.state, strokes: strokes.map(upgraded) });
  };
  return open.get(id) ?? load().catch(() => undefined);
}

export async function removeOldBoards(): Promise<void> {
  const ids = await states("readonly", (store) =>
    promisifyRequest(store.getAllKeys(IDBKeyRange.upperBound([], true))),
  );
  if (ids.length <= ALWAYS_KEPT) return;
  const all = (await getMany<Saved | undefined>(ids, states))
    .flatMap((saved, index) => (saved ? [{ ...saved, id: ids[index] as string }] : []))
    .sort((a, b) => b.savedAt - a.savedAt);
  const old = all.slice(ALWAYS_KEPT).filter(({ savedAt }) => savedAt < Date.now() - KEPT_MS);
  const kept = new Set(all.slice(0, all.length - old.length).map(({ startId }) => startId));
  await states("readwrite", (store) => {
    for (const { id } of old) {
      forgetLastState(id);
      store.delete(id);
      store.delete(IDBKeyRange.bound(strokeKey(id, 0), strokeKey(id, Infinity)));
    }
    return promisifyRequest(store.transaction);
  });
  await delMany(
    old.map(({ startId }) => startId).filter((id) => !kept.has(id)),
    starts,
  );
}

/** A browser may forbid local storage, or have it full. The page then does without. */
function ifPossible<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function lastBoardId(): string | undefined {
  return ifPossible(() => localStorage.getItem(LAST_BOARD)) ?? undefined;
}

export function setLastBoardId(id: string): void {
  ifPossible(() => localStorage.setItem(LAST_BOARD, id));
}

/**
 * In local storage, because a closing page cannot wait for IndexedDB. Actions that have probably
 * landed expire sooner than those that `areUnsent`.
 */
export function keepActions(sessionUid: string, actions: Queued[], areUnsent: boolean): void {
  const until = Date.now() + (areUnsent ? KEPT_MS : SENT_ACTIONS_KEPT_MS);
  const kept = { until, actions: [...takeKeptActions(sessionUid), ...actions] };
  ifPossible(() => localStorage.setItem(`lifestream-${sessionUid}`, JSON.stringify(kept)));
}

export function takeKeptActions(sessionUid: string): Queued[] {
  const take = () => {
    const text = localStorage.getItem(`lifestream-${sessionUid}`) ?? "null";
    localStorage.removeItem(`lifestream-${sessionUid}`);
    return JSON.parse(text) as { until: number; actions: Queued[] } | null;
  };
  const kept = ifPossible(take);
  return (kept && Date.now() < kept.until ? kept.actions : []).map((action) =>
    action.kind === "draw" ? { ...action, strokes: action.strokes.map(upgraded) } : action,
  );
}
