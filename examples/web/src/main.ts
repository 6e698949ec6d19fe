// Joins the panels and the board to whichever run is on screen.

import { Stage } from "./board/stage";
import { Topology } from "./generated/life/v1/board_pb";
import { readLink } from "./link";
import { CLASSICS } from "./panels/classics";
import { bindNotices, hideError, showConnection, showError } from "./panels/notices";
import { PatternPanel } from "./panels/pattern";
import { Playback } from "./panels/playback";
import { Readout } from "./panels/readout";
import { bindServerPanel } from "./panels/server";
import { bindSessionPanel, showSession } from "./panels/session";
import { PrivateRun } from "./server/private-run";
import type { BoardInit, Run, RunListener } from "./server/run";
import { SharedRun } from "./server/shared-run";

let current: Run | undefined;
/** The run last asked for. It replaces `current` only if the server accepts it. */
let candidate: Run | undefined;

const stage = new Stage();
const readout = new Readout(stage.camera);
const playback = new Playback(() => current);
const patterns = new PatternPanel(runPrivately);

const listener: RunListener = {
  onFrame(frame, zoom) {
    stage.show(frame, zoom);
    readout.show(frame);
  },
  onClock: (clock) => playback.show(clock),
  onConnection: showConnection,
  onError: showError,
};

let connection = bindServerPanel((changed) => {
  connection = changed;
  hideError();
  current?.reconnect(connection);
  if (candidate && !current) {
    // The first board never opened, perhaps for want of this address or token.
    start();
  } else {
    candidate?.reconnect(connection);
  }
});

async function switchTo(run: Run): Promise<void> {
  candidate?.close();
  candidate = run;
  hideError();
  try {
    const outline = await run.open();
    current?.close();
    [current, candidate] = [run, undefined];
    stage.present(run, outline);
    readout.reset(outline.info);
    showSession(run instanceof SharedRun ? run.name : undefined);
  } catch (error) {
    if (!run.signal.aborted) showError(error);
  }
}

function runPrivately(board: BoardInit): void {
  void switchTo(new PrivateRun(connection, listener, board, playback.clock));
}

function join(name: string): void {
  void switchTo(new SharedRun(connection, listener, name));
}

async function create(name: string): Promise<void> {
  const board = (await current?.snapshot()) ?? { topology: Topology.INFINITE };
  await switchTo(new SharedRun(connection, listener, name, { board, ...playback.clock }));
}

function runFirstPattern(): void {
  patterns.runText(CLASSICS["Gosper gun"]);
}

function start(): void {
  const session = readLink("session");
  if (session) join(session);
  else runFirstPattern();
}

bindNotices();
bindSessionPanel({
  join,
  create: (name) => void create(name).catch(showError),
  clear: () => current instanceof SharedRun && void current.edit({ clearAll: true }),
  // A deleted session has no board left to carry on with.
  leave: () => void current?.snapshot().then(runPrivately, runFirstPattern),
});
start();
