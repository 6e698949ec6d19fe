import { type Board, type Input, newId } from "lifestream";
import { editOf, type Mark, type Stroke } from "./marks";

export type BoardInit = Input<Board> & { generation?: bigint };

export interface Clock {
  paused: boolean;
  generationsPerSecond: number;
}

export interface TimedStroke extends Stroke {
  generation: bigint;
}

/** The first board, with its rule and grid. It may be large, and never changes. */
export interface Start {
  id: string;
  board: BoardInit;
}

export interface State {
  /** In the order in which they were drawn. */
  strokes: readonly TimedStroke[];
  /** The generation on screen, or the one that it is going to. */
  generation: bigint;
  clock: Clock;
}

/**
 * A private board, whole: its start, and every stroke at its generation. Any generation follows
 * from those, so going back or forth loses nothing. Fires `change`, and `edit` for strokes.
 */
export class BoardDocument extends EventTarget {
  /** New each time that it is loaded, so that two tabs never save over each other. */
  readonly id = newId();

  constructor(
    readonly start: Start,
    public state: Readonly<State>,
  ) {
    super();
  }

  static of(board: BoardInit, clock: Clock): BoardDocument {
    const state = { strokes: [], generation: board.generation ?? 0n, clock };
    return new BoardDocument({ id: newId(), board }, state);
  }

  /** From this generation on, the board is left to itself. Undefined if that is so from the start. */
  get lastEdited(): bigint | undefined {
    return this.state.strokes.reduce<bigint | undefined>(
      (last, { generation }) => (last !== undefined && last > generation ? last : generation),
      undefined,
    );
  }

  /** One edit for each generation that has strokes. */
  get edits() {
    const byGeneration = new Map<bigint, Mark[][]>();
    for (const { generation, marks } of this.state.strokes) {
      const lists = byGeneration.get(generation) ?? [];
      lists.push(marks);
      byGeneration.set(generation, lists);
    }
    return [...byGeneration].map(([generation, lists]) => ({
      generation,
      ...editOf(lists.flat()),
    }));
  }

  goTo(generation: bigint): void {
    if (generation !== this.state.generation) this.update({ generation });
  }

  setClock(change: Partial<Clock>): void {
    this.update({ clock: { ...this.state.clock, ...change } });
  }

  draw({ id, marks }: Stroke, generation = this.state.generation): TimedStroke {
    const { strokes } = this.state;
    const [last, stroke] = [strokes.at(-1), { id, marks, generation }];
    this.update({
      strokes:
        last?.id === id && last.generation === generation
          ? strokes.with(-1, { ...last, marks: last.marks.concat(marks) })
          : [...strokes, stroke],
    });
    return stroke;
  }

  /** Takes back the last stroke, and pauses where it began. Returns its id. */
  undo(): string | undefined {
    const lastId = this.state.strokes.at(-1)?.id;
    const first = this.state.strokes.find(({ id }) => id === lastId);
    if (!first) return undefined;
    this.remove([first.id]);
    this.goTo(first.generation);
    this.setClock({ paused: true });
    return first.id;
  }

  remove(ids: string[]): void {
    this.update({ strokes: this.state.strokes.filter(({ id }) => !ids.includes(id)) });
  }

  /** For strokes that were drawn on the way to a generation which was then not reached. */
  move(ids: string[], from: bigint, to: bigint): void {
    const moved = (stroke: TimedStroke) =>
      stroke.generation === from && ids.includes(stroke.id)
        ? { ...stroke, generation: to }
        : stroke;
    this.update({ strokes: this.state.strokes.map(moved) });
  }

  private update(change: Partial<State>): void {
    this.state = { ...this.state, ...change };
    this.dispatchEvent(new Event("change"));
    if (change.strokes) this.dispatchEvent(new Event("edit"));
  }
}
