// Joins the panels and the board to whichever run is on screen.

import { Stage } from "./board/stage";
import { setShown } from "./dom";
import { Topology } from "./generated/life/v1/board_pb";
import { Encoding } from "./generated/life/v1/frame_pb";
import { bindKeys } from "./keys";
import { readLink, readRecipe, writeLink, writeRecipe } from "./link";
import { bindBoardPanel, clearFate } from "./panels/board";
import { CLASSICS } from "./panels/classics";
import { attempt, bindNotices, showError, showStale, showWaiting } from "./panels/notices";
import { PatternPanel } from "./panels/pattern";
import { Playback } from "./panels/playback";
import { Readout } from "./panels/readout";
import { ServerPanel } from "./panels/server";
import { SessionPanel } from "./panels/session";
import { Tools } from "./panels/tools";
import { boardOf, namesGrid, type Recipe } from "./recipe";
import { isAtLeast, rightsOf } from "./server/caller";
import { textOf } from "./server/cells";
import { PrivateRun } from "./server/private-run";
import type { BoardInit, Outline, Run, RunListener } from "./server/run";
import { SharedRun } from "./server/shared-run";

/** A larger board would not fit in the page's address. */
const MAX_LINKED_CELLS = 20_000n;

let current: Run | undefined;
/** The run last asked for. It replaces `current` only if the server accepts it. */
let candidate: Run | undefined;
let population = 0n;
let lastAddress: string | undefined;

const currentRun = () => current;
const sharedRun = () => (current instanceof SharedRun ? current : undefined);
const connection = () => server.connection;

const stage = new Stage();
const readout = new Readout(stage.camera);
const playback = new Playback(currentRun);
const server = new ServerPanel((isAccepted) => void changeServer(isAccepted));
const tools = new Tools(stage.pen, stage.camera, connection, () => patterns.pattern);
const patterns: PatternPanel = new PatternPanel({
  run: runRecipe,
  offer: (pattern) => tools.offer(pattern),
});
const sessions = new SessionPanel({
  create,
  join,
  leave: () => void leave(),
  currentRun: sharedRun,
  connection,
});

const listener: RunListener = {
  onFrame(frame, zoom) {
    population = frame.population ?? 0n;
    stage.show(frame, zoom);
    readout.show(frame);
  },
  onClock: (clock) => playback.show(clock),
  onSession: showControls,
  onWaiting: (isWaiting) => showWaiting(listener, isWaiting),
  onConnection: server.showConnection,
  onError: showError,
  onGone(why) {
    replaceRun(undefined);
    showStale("gone", true);
    showError(why);
  },
};

/** Shows only what the caller's role allows, for the run on screen. */
function showControls(): void {
  const caller = server.caller ?? { caller: "", role: "viewer" };
  const session = sharedRun()?.session;
  const { controls, draws } = rightsOf(caller, session);
  const [isGuest, isPrivate] = [isAtLeast(caller, "guest"), current instanceof PrivateRun];
  setShown("playback", controls && current !== undefined);
  setShown("drawing", draws && current !== undefined);
  for (const id of ["restart", "back", "go-row"]) setShown(id, isPrivate);
  for (const id of ["create", "create-hint"]) setShown(id, isAtLeast(caller, "member"));
  for (const id of ["pattern-form", "analyze"]) setShown(id, isGuest);
  setShown("board-form", current !== undefined);
  setShown("session-form", server.caller !== undefined);
  sessions.show(session, controls);
  stage.pen.aimAt(draws ? current : undefined);
}

function replaceRun(run?: Run): void {
  current?.close();
  current = run;
  showWaiting(listener, false);
  showStale("gone", false);
  clearFate();
  showControls();
  writeLink("session", sharedRun()?.name);
  if (!sharedRun()) void sessions.list();
}

/** `check` may refuse a board that the server has accepted. */
function switchTo(run: Run, check?: (outline: Outline) => void): Promise<boolean> {
  candidate?.close();
  candidate = run;
  showError();
  const open = async () => {
    const outline = await run.open();
    check?.(outline);
    [candidate, population] = [undefined, outline.frame?.population ?? 0n];
    replaceRun(run);
    readout.reset(outline.info);
    stage.present(run, outline);
    writeRecipe();
  };
  return attempt(open(), run.signal);
}

function runPrivately(
  board: BoardInit,
  paused: boolean,
  check?: (outline: Outline) => void,
): Promise<boolean> {
  return switchTo(
    new PrivateRun(connection(), listener, board, { ...playback.clock, paused }),
    check,
  );
}

/** Stray text, such as "1", can be a board as far as the server is concerned. */
function refuseTrifles({ frame }: Outline): void {
  if ((frame?.population ?? 0n) < 2n)
    throw new Error(
      "That has fewer than two live cells, so it may not be a pattern. The board stays as it was.",
    );
}

async function runRecipe(recipe: Recipe, file?: Uint8Array): Promise<boolean> {
  const isEmpty = !file && !recipe.pattern && !recipe.soup;
  const isBare = recipe.pattern !== undefined && !/[=#!]|^x[spq]\d/.test(recipe.pattern);
  if (!(await runPrivately(boardOf(recipe, file), isEmpty, isBare ? refuseTrifles : undefined)))
    return false;
  const needsTopology = isEmpty && !namesGrid(recipe.rule);
  if (file) await linkToBoard();
  else writeRecipe(needsTopology ? { ...recipe, topology: recipe.topology || "infinite" } : recipe);
  return true;
}

/** For a board that no recipe describes: from a file or a session, or drawn on. */
async function linkToBoard(): Promise<void> {
  const run = current;
  if (!(run instanceof PrivateRun)) return;
  const parts =
    population <= MAX_LINKED_CELLS ? await run.wholeFrame(Encoding.RLE).catch(() => []) : [];
  if (run === current) writeRecipe({ pattern: textOf(parts) });
}

function join(name: string): Promise<boolean> {
  return switchTo(new SharedRun(connection(), listener, name));
}

function create(name: string): Promise<boolean> {
  const make = async () => {
    const board = (await current?.snapshot()) ?? { topology: Topology.INFINITE };
    await switchTo(new SharedRun(connection(), listener, name, { board, ...playback.clock }));
  };
  return attempt(make());
}

async function leave(): Promise<void> {
  const run = current;
  if (!run || !server.caller || !isAtLeast(server.caller, "guest")) return showNothing();
  const carryOn = async () =>
    (await runPrivately(await run.snapshot(), playback.clock.paused)) && linkToBoard();
  if (!(await attempt(carryOn(), run.signal)) && run === current) showNothing();
}

function showNothing(): void {
  replaceRun(undefined);
  readout.reset();
  stage.present();
}

/** Opens what the page's address names, or else something to look at. */
async function start(): Promise<void> {
  const session = readLink("session");
  if (session) {
    const run = new SharedRun(connection(), listener, session);
    if (!(await switchTo(run)) && !run.signal.aborted) showNothing();
  } else if (server.caller && isAtLeast(server.caller, "guest")) {
    const recipe = readRecipe() ?? { pattern: CLASSICS["Gosper gun"] };
    patterns.show(recipe);
    await runRecipe(recipe);
  } else {
    const [first] = await sessions.list();
    if (first) await join(first);
    else showNothing();
  }
}

/** A private board carries on with the new server or token. A session is joined anew. */
async function changeServer(isAccepted: Promise<boolean>): Promise<void> {
  candidate?.close();
  candidate = undefined;
  const [run, isSameServer] = [current, lastAddress === connection().address];
  lastAddress = connection().address;
  const carriesOn = run instanceof PrivateRun || (run !== undefined && isSameServer);
  if (carriesOn) void run.holding(() => isAccepted.then(connection));
  else run?.close();
  if (!(await isAccepted)) return;
  showControls();
  if (carriesOn && !run.signal.aborted) await sessions.list();
  else await start();
}

bindNotices();
bindBoardPanel(currentRun, connection, (pattern, rule) => {
  patterns.show({ pattern, rule });
  void runRecipe({ pattern, rule });
});
bindKeys((right, down) => stage.camera.pan(right, down));
stage.pen.addEventListener("edited", () => {
  clearFate();
  if (stage.pen.pending.length === 0) void linkToBoard();
});
addEventListener("hashchange", () => void start());
server.start();
