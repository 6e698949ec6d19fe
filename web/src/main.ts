// Joins the panels and the stage to whichever board is on screen.

import { readPlace, writePlace } from "./address";
import { Stage } from "./board/stage";
import { Boards } from "./boards";
import { element, onClick, setShown } from "./dom";
import { bindKeys } from "./keys";
import { bindBoardPanel } from "./panels/board";
import { CLASSICS } from "./panels/classics";
import { FatePanel } from "./panels/fate";
import { bindNotices, showError, showNotice, showStale, showWork } from "./panels/notices";
import { PatternPanel } from "./panels/pattern";
import { Playback } from "./panels/playback";
import { Readout } from "./panels/readout";
import { ServerPanel } from "./panels/server";
import { SessionPanel } from "./panels/session";
import { bindStatePicker } from "./panels/state-picker";
import { Tools } from "./panels/tools";
import { isAtLeast, rightsOf } from "./server/caller";
import type { RunListener } from "./server/run";
import { lastBoardId, removeOldBoards } from "./storage";

const listener: RunListener = {
  onFrame(frame, zoom, hasJumped) {
    boards.population = frame.population;
    stage.show(frame, zoom, hasJumped);
    readout.show(frame);
  },
  onChange: showControls,
  onEdit() {
    fate.clear();
    boards.relink();
  },
  onError: showError,
  onGone(why, copy) {
    showStale("gone", true);
    showControls();
    showError(new Error(why));
    if (copy)
      void boards
        .openCopy(copy)
        .then((isOpen) =>
          showNotice(
            `${why} ${isOpen ? "This board is now your own." : "This browser has kept its board."}`,
          ),
        );
  },
};

const server = new ServerPanel((isAccepted) => void changeServer(isAccepted));
const connection = () => server.connection;
const mayRun = () => server.caller !== undefined && isAtLeast(server.caller, "guest");

const boards: Boards = new Boards({
  connection,
  listener,
  onSwitch(run, outline) {
    showStale("gone", false);
    readout.reset(outline?.info);
    fate.showFor(run);
    // The board is fitted into the room that the controls leave.
    showControls();
    stage.present(run, outline);
    if (!boards.shared) void sessions.list();
  },
});
const stage = new Stage();
const readout = new Readout(stage.camera);
const playback = new Playback(boards);
const patterns: PatternPanel = new PatternPanel({
  run: (recipe, file) => boards.run(recipe, { file }),
  reshape: (setup) => boards.reshape(setup),
  openTable: (ruleFile) => boards.openTable(ruleFile),
  isPlacing: () => tools.isPlacing,
});
const tools = new Tools(stage, patterns, connection);
const fate = new FatePanel(boards, connection, (recipe) => patterns.show(recipe));
const sessions = new SessionPanel({
  create: (name, sharing) => boards.create(name, sharing),
  join,
  leave: () => (mayRun() ? void boards.leave() : leaveForNothing()),
  currentRun: () => boards.shared,
  connection,
});

/** Shows only what the caller's role allows, for the run on screen. */
function showControls(): void {
  const caller = server.caller ?? { caller: "", role: "viewer", everyoneIsAdmin: false };
  const run = boards.current?.signal.aborted ? undefined : boards.current;
  const session = run && boards.shared?.session;
  const { controls, draws } = rightsOf(caller, session);
  if (boards.shared) boards.shared.keepsCopy = mayRun();
  setShown("playback", controls && run !== undefined);
  setShown("drawing", draws && run !== undefined);
  for (const id of ["restart", "back", "go-row"]) setShown(id, boards.private !== undefined);
  for (const id of ["create", "creating"]) setShown(id, isAtLeast(caller, "member"));
  for (const id of ["pattern-form", "analyze"]) setShown(id, mayRun());
  setShown("board-form", run !== undefined);
  setShown("link-hint", !boards.isLinked);
  setShown("session-form", server.caller !== undefined);
  element("undo", HTMLButtonElement).disabled = !boards.canUndo;
  if (run) playback.show(run.clock);
  showWork(run);
  sessions.show(session, controls, caller.everyoneIsAdmin);
  stage.pen.aimAt(draws ? run : undefined);
}

/** To a stranger, a private session is not there at all. Its owner may only lack the token. */
function join(name: string, isAddressed = false): Promise<boolean> {
  const onMissing = () => {
    if (server.caller?.everyoneIsAdmin) return `There is no session called ${name}.`;
    server.askForToken();
    return `The session ${name} is private, or does not exist. If it is yours, enter your token.`;
  };
  return boards.join(name, onMissing, isAddressed);
}

function leaveForNothing(): void {
  boards.showNothing();
  writePlace({}, "push");
}

/** Opens what the page's address names, or else something to look at. */
async function openAddress(): Promise<void> {
  const { session, documentId, recipe } = readPlace();
  const name = session ?? (mayRun() ? undefined : (await sessions.list())[0]);
  if (name) return void (await join(name, true));
  if (!mayRun()) return boards.showNothing();
  const id = documentId ?? (recipe ? undefined : lastBoardId());
  patterns.show(recipe ?? {});
  if (id && (await boards.reopen(id, recipe))) return;
  const first = recipe ?? { pattern: CLASSICS["Gosper gun"] };
  patterns.show(first);
  await boards.run(first, { isAddressed: true });
  if (documentId && !recipe) showNotice("This browser no longer has the board that was here.");
}

let lastConnection = connection();

/** A private board carries on with a new server or token, and a session with a new token. */
async function changeServer(isAccepted: Promise<boolean>): Promise<void> {
  const run = connection() === lastConnection ? boards.current : boards.private;
  lastConnection = connection();
  if (run && !run.signal.aborted) run.reconnect(connection());
  else boards.showNothing();
  if (!(await isAccepted)) return;
  showControls();
  await (boards.current ? sessions.list() : openAddress());
}

bindNotices();
bindBoardPanel(boards);
bindStatePicker(stage.pen);
bindKeys(stage);
onClick("undo", () => boards.undo());
addEventListener("popstate", () => {
  server.writeAddress();
  if (server.caller) void openAddress();
});
server.start();
// Without storage there is nothing to remove.
removeOldBoards().catch(() => undefined);
