import {
  type Client,
  Code,
  Encoding,
  type Frame,
  hasCode,
  newId,
  type Sharing,
  Topology,
} from "lifestream";
import { fitsInLink, type Place, readPlace, writePlace } from "./address";
import { BoardDocument, type BoardInit, type Clock } from "./model/document";
import { boardOf, namesGrid, type Recipe, type Setup } from "./model/recipe";
import { rememberTable, ruleNamedIn, tableName, tableOf } from "./model/tables";
import { attempt, showError, showNotice } from "./panels/notices";
import { reshape } from "./reshape";
import { isUnknownRule, plainly } from "./server/errors";
import { ruleWithoutGrid } from "./server/info";
import { PrivateRun } from "./server/private-run";
import type { Run, RunListener } from "./server/run";
import { SharedRun } from "./server/shared-run";
import { keepSaved, loadBoard, setLastBoardId } from "./storage";

/** A larger board would not fit in the page's address. */
const MAX_LINKED_CELLS = 20_000n;
/** The address follows a drawing once the pen has rested this long. */
const LINK_DELAY_MS = 400;

const DEFAULT_CLOCK: Clock = { paused: false, generationsPerSecond: 30 };

interface Surroundings {
  connection: () => Client;
  listener: RunListener;
  /** With no run, there is nothing to show. */
  onSwitch: (run?: Run, outline?: Frame) => void;
}

interface Arrival {
  recipe?: Recipe;
  /** The address has led here, and so gets no new entry in the history. */
  isAddressed?: boolean;
  /** May refuse a board that the server has accepted. */
  check?: (outline: Frame) => void;
}

/** A header alone, or stray text such as "1", can be a board as far as the server is concerned. */
function refuseNonPattern(frame: Frame, hasNoHeader: boolean): void {
  const stays = "so it may not be a pattern. The board stays as it was.";
  if (!frame.bounds) throw new Error(`That has no live cells, ${stays}`);
  if (hasNoHeader && frame.population === 1n)
    throw new Error(`That has only one live cell, ${stays}`);
}

/** Which board is on screen. Each that replaces another gets an entry in the browser's history. */
export class Boards {
  current?: Run;
  /** Of the last frame. */
  population = 0n;
  /** Whether the address holds the board. */
  isLinked = true;
  /** Ends the replacement that is under way, when a later one is asked for. */
  private replacing = new AbortController();
  private linkTimer?: number;

  constructor(private readonly page: Surroundings) {}

  get shared(): SharedRun | undefined {
    return this.current instanceof SharedRun ? this.current : undefined;
  }

  get private(): PrivateRun | undefined {
    return this.current instanceof PrivateRun ? this.current : undefined;
  }

  get canUndo(): boolean {
    return Boolean(this.current?.canUndo || (!this.shared?.actionCount && readPlace().hasPrevious));
  }

  /** Strokes go first, and then the board itself gives way to the one that it replaced. */
  undo(): void {
    if (this.current?.canUndo) this.current.undo();
    else if (this.canUndo) history.back();
  }

  /** These all say whether the board was replaced. */
  run(given: Recipe, { file, isAddressed }: { file?: Uint8Array; isAddressed?: boolean } = {}) {
    const rule = given.rule ?? ruleNamedIn(given.pattern ?? new TextDecoder().decode(file));
    const recipe = { ...given, ruleFile: given.ruleFile ?? tableOf(rule) };
    const hasCells = Boolean(file ?? recipe.pattern);
    const hasNoHeader = !file && !/[=#!]|^x[spq]\d/.test(recipe.pattern ?? "");
    const isEmpty = !hasCells && !recipe.soup;
    const topology = recipe.topology || (isEmpty && !namesGrid(recipe.rule) ? "infinite" : "");
    const board = BoardDocument.of(boardOf(recipe, file), { ...this.clock, paused: isEmpty });
    return this.replace((signal) =>
      this.openDocument(board, signal, {
        recipe: file ? undefined : { ...recipe, topology },
        isAddressed,
        check: (outline) => hasCells && !isAddressed && refuseNonPattern(outline, hasNoHeader),
      }),
    );
  }

  reshape(setup: Setup): Promise<boolean> {
    return this.continueAsPrivate((run) => reshape(run, setup));
  }

  /** The table becomes the rule of the board on screen, or of a saved one that lacks it. */
  async openTable(ruleFile: string): Promise<boolean> {
    rememberTable(ruleFile);
    const [rule, { documentId }] = [tableName(ruleFile), readPlace()];
    if (this.current && !this.current.signal.aborted) return this.reshape({ rule });
    const saved = documentId ? await loadBoard(documentId) : undefined;
    if (!saved) return this.run({ rule });
    const start = { id: newId(), board: { ...saved.start.board, ruleFile } };
    const board = new BoardDocument(start, saved.state);
    return this.replace((signal) => this.openDocument(board, signal, { isAddressed: true }));
  }

  /** Once all that the user did has landed, the session's board carries on as a private one. */
  leave(): Promise<boolean> {
    return this.continueAsPrivate((run) => run.snapshot(), false);
  }

  /** The copy is all that is left of a session, so it is saved before the server has seen it. */
  async openCopy(copy: BoardDocument): Promise<boolean> {
    writePlace({ documentId: copy.id }, "push");
    setLastBoardId(copy.id);
    await keepSaved(copy, warnOfNoStorage);
    return this.replace((signal) => this.openDocument(copy, signal, { isAddressed: true }));
  }

  /** False if the browser no longer has it. */
  async reopen(id: string, recipe?: Recipe): Promise<boolean> {
    let isFound = true;
    await this.replace(async (signal) => {
      const board = await loadBoard(id);
      signal.throwIfAborted();
      if (board) await this.openDocument(board, signal, { recipe, isAddressed: true });
      else isFound = false;
    });
    return isFound;
  }

  /** `onMissing` gives the words for a session that is not there, or not for this caller. */
  join(name: string, onMissing: () => string, isAddressed = false): Promise<boolean> {
    return this.replace(async (signal) => {
      const run = new SharedRun(this.page.connection(), this.page.listener, name);
      await this.open(run, signal, { isAddressed }).catch((error: Error) => {
        if (isAddressed && !signal.aborted) this.show();
        throw hasCode(error, Code.NotFound) ? new Error(onMissing()) : error;
      });
    });
  }

  create(name: string, sharing: Sharing): Promise<boolean> {
    return this.replace(async (signal) => {
      const board = (await this.current?.snapshot()) ?? { topology: Topology.INFINITE };
      const start = { board, sharing, ...this.clock };
      await this.open(
        new SharedRun(this.page.connection(), this.page.listener, name, start),
        signal,
      );
    });
  }

  showNothing(): void {
    this.replacing.abort();
    this.show();
  }

  /** Puts a private board that no recipe describes into the address, if it fits. */
  relink(delay = LINK_DELAY_MS): void {
    const run = this.private;
    const link = async (run: PrivateRun) => {
      const isSmall = this.population <= MAX_LINKED_CELLS;
      const frame = isSmall ? await run.read({ encoding: Encoding.RLE }).catch(() => null) : null;
      const ruleFile = frame ? run.board.start.board.ruleFile : undefined;
      const [place, recipe] = [readPlace(), { pattern: frame?.text() ?? "", ruleFile }];
      if (run !== this.current || place.documentId !== run.board.id) return;
      writePlace({ ...place, recipe }, "replace");
      this.isLinked = recipe.pattern !== "" && fitsInLink(recipe);
      this.page.listener.onChange();
    };
    clearTimeout(this.linkTimer);
    if (run) this.linkTimer = window.setTimeout(() => void link(run), delay);
  }

  private get clock(): Clock {
    const { paused, generationsPerSecond } = this.current?.clock ?? DEFAULT_CLOCK;
    return { paused, generationsPerSecond };
  }

  private show(run?: Run, outline?: Frame): void {
    this.current?.close();
    [this.current, this.population] = [run, outline?.population ?? 0n];
    this.page.onSwitch(run, outline);
  }

  private async replace(work: (signal: AbortSignal) => Promise<void>): Promise<boolean> {
    this.replacing.abort();
    const { signal } = (this.replacing = new AbortController());
    showError();
    const [before, actionCount] = [this.private, this.private?.actionCount];
    const isReplaced = await attempt(work(signal), signal);
    if (isReplaced && before?.canUndo && before.actionCount !== actionCount)
      showNotice("What you did while this board was opening stayed on the one before.");
    return isReplaced;
  }

  private continueAsPrivate(
    read: (run: Run) => Promise<BoardInit>,
    showsNotice = true,
  ): Promise<boolean> {
    return this.replace(async (signal) => {
      if (!this.current) return;
      const [{ shared }, board] = [this, await read(this.current)];
      await this.openDocument(BoardDocument.of(board, this.clock), signal).catch((error: Error) => {
        if (!shared || board.rule !== shared.info.rule || !isUnknownRule(error)) throw error;
        const rule = ruleWithoutGrid(shared.info);
        throw new Error(
          `Only this session has the rule ${rule}, so you are still in it. To take its board with you, open ${rule}.rule.`,
        );
      });
      if (!showsNotice) showNotice();
    });
  }

  private async openDocument(board: BoardDocument, signal: AbortSignal, arrival: Arrival = {}) {
    const run = new PrivateRun(this.page.connection(), this.page.listener, board);
    await this.open(run, signal, arrival);
    rememberTable(board.start.board.ruleFile);
    setLastBoardId(board.id);
    if (!arrival.recipe) this.relink(0);
  }

  private async open(run: Run, signal: AbortSignal, arrival: Arrival = {}): Promise<void> {
    signal.throwIfAborted();
    const giveUp = () => run.close();
    signal.addEventListener("abort", giveUp);
    try {
      const outline = await run.open();
      arrival.check?.(outline);
      if (run instanceof PrivateRun) await keepSaved(run.board, warnOfNoStorage);
      signal.throwIfAborted();
      this.arrive(run, outline, arrival);
    } catch (error) {
      run.close();
      throw error;
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }

  private arrive(run: Run, outline: Frame, { recipe, isAddressed }: Arrival): void {
    const isNew = !isAddressed && this.current !== undefined;
    const place: Place = {
      session: run instanceof SharedRun ? run.name : undefined,
      documentId: run instanceof PrivateRun ? run.board.id : undefined,
      hasPrevious: isNew || readPlace().hasPrevious,
      recipe,
    };
    writePlace(place, isNew ? "push" : "replace");
    this.isLinked = fitsInLink(recipe ?? {});
    const left = isNew && !this.shared?.signal.aborted && this.shared?.name;
    const news = left ? [`You have left the session ${left}. Undo takes you back.`] : [];
    showNotice([...news, ...outline.info.warnings.map(plainly)].join(" "));
    this.show(run, outline);
  }
}

function warnOfNoStorage(): void {
  showError(new Error("This browser cannot store the board. Save it as RLE before you leave."));
}
