// What the page keeps in the browser: private boards, and actions that a closed tab left waiting.

import { delMany, entries, get, keys, set, createStore } from "idb-keyval";
import { BoardDocument, type Start, type State } from "./model/document";
import type { Queued } from "./model/queue";

interface Saved {
  startId: string;
  state: State;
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

/** Those of this page, so that Back works even where the browser stores nothing. */
const open = new Map<string, BoardDocument>();
/** Boards with strokes that are not stored yet. */
const unsaved = new Set<BoardDocument>();

addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());

/** Saves a board now, and after each change. */
export async function keepSaved(board: BoardDocument, onFailure: () => void): Promise<void> {
  if (open.has(board.id)) return;
  open.set(board.id, board);
  let [saved, timer]: [State | undefined, number | undefined] = [undefined, undefined];
  const save = async () => {
    clearTimeout(timer);
    const { state } = board;
    [saved, timer] = [state, undefined];
    await set(board.id, { startId: board.start.id, state, savedAt: Date.now() }, states);
    if (state.strokes === board.state.strokes) unsaved.delete(board);
  };
  const fail = () => {
    board.removeEventListener("change", onChange);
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
    const saved = await get<Saved>(id, states);
    const start = saved && (await get<Start>(saved.startId, starts));
    return start && new BoardDocument(start, saved.state);
  };
  return open.get(id) ?? load().catch(() => undefined);
}

export async function removeOldBoards(): Promise<void> {
  // A start is stored together with its state, so those listed first have a state by now.
  const startIds = await keys<string>(starts);
  const all = (await entries<string, Saved>(states)).sort(([, a], [, b]) => b.savedAt - a.savedAt);
  const old = all.slice(ALWAYS_KEPT).filter(([, { savedAt }]) => savedAt < Date.now() - KEPT_MS);
  const kept = new Set(all.slice(0, all.length - old.length).map(([, { startId }]) => startId));
  const unused = startIds.filter(
    (id) => !kept.has(id) && old.some(([, { startId }]) => startId === id),
  );
  await Promise.all([
    delMany(
      old.map(([id]) => id),
      states,
    ),
    delMany(unused, starts),
  ]);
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
  return kept && Date.now() < kept.until ? kept.actions : [];
}
