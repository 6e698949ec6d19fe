import type { Frame } from "lifestream";
import { BoardDocument, type Clock, type TimedStroke } from "../model/document";
import type { Stroke } from "../model/marks";
import { withTable } from "../model/tables";

/** A copy is fetched no more often than this, and takes at most a twentieth of the time. */
const MIN_INTERVAL_MS = 2000;
const REST_FACTOR = 20;
/** A copy of an untouched board is still right, but would take ever longer to bring up to date. */
const MAX_AGE_MS = 60_000;

function showsEveryCell({ cells, bounds, backgroundAlive }: Frame): boolean {
  if ((cells.case !== "bitmap" && cells.case !== "states") || backgroundAlive) return false;
  const { x, y, width, height } = cells.value;
  if (width === 0 || height === 0) return false;
  return (
    !bounds ||
    (bounds.x >= x &&
      bounds.y >= y &&
      bounds.x + bounds.width <= x + BigInt(width) &&
      bounds.y + bounds.height <= y + BigInt(height))
  );
}

/** The whole of a session's board, kept in the page, so that it outlives the session's deletion. */
export class SessionCopy {
  private copy?: { frame: Frame; takenAt: number };
  private shown?: Frame;
  /** The user's own strokes that are newer than the copy. */
  private newer: (TimedStroke & { revision: bigint })[] = [];
  private isFetching = false;

  constructor(private readonly fetchWhole: () => Promise<Frame>) {}

  /** A frame that has every cell is itself a copy. */
  see(frame: Frame, zoom: number): void {
    this.shown = frame;
    if (zoom === 0 && showsEveryCell(frame)) this.keep(frame);
    else void this.refresh();
  }

  add(strokes: Stroke[], { generation = 0n, revision = 0n }): void {
    this.newer.push(...strokes.map((stroke) => ({ ...stroke, generation, revision })));
  }

  /** A private board that carries on from the copy, with all that the user has drawn since. */
  toDocument(clock: Clock, pending: readonly Stroke[]): BoardDocument | undefined {
    if (!this.copy) return undefined;
    const board = BoardDocument.of(withTable(this.copy.frame.toBoard()), {
      ...clock,
      paused: true,
    });
    const unseen = this.newer.filter(({ revision }) => revision > this.revision);
    for (const stroke of unseen) board.draw(stroke, stroke.generation);
    for (const { generation = 0n } of [...unseen, this.shown ?? {}] as Partial<Frame>[])
      if (generation > board.state.generation) board.goTo(generation);
    for (const stroke of pending) board.draw(stroke);
    return board;
  }

  private get revision(): bigint {
    return this.copy?.frame.revision ?? -1n;
  }

  private get isStale(): boolean {
    const isOld = Date.now() - (this.copy?.takenAt ?? 0) > MAX_AGE_MS;
    return isOld || (this.shown?.revision ?? 0n) > this.revision;
  }

  private keep(frame: Frame): void {
    if ((frame.revision ?? 0n) < this.revision) return;
    this.copy = { frame, takenAt: Date.now() };
    this.newer = this.newer.filter(({ revision }) => revision > this.revision);
  }

  private async refresh(): Promise<void> {
    if (this.isFetching) return;
    this.isFetching = true;
    for (let isWorking = true; isWorking && this.isStale;) {
      const started = Date.now();
      // The stream that shows the session reports whatever is wrong.
      await this.fetchWhole().then(
        (frame) => this.keep(frame),
        () => (isWorking = false),
      );
      const rest = Math.max(MIN_INTERVAL_MS, REST_FACTOR * (Date.now() - started));
      await new Promise((resolve) => setTimeout(resolve, Math.min(rest, MAX_AGE_MS / 2)));
    }
    this.isFetching = false;
  }
}
