import { type Mark, marksOf, keyOf, type Stroke } from "./marks";

/** Names one board in a session's history. */
export interface Position {
  generation: bigint;
  revision: bigint;
}

/** What has happened to the board since a stroke, so that it cannot be undone. */
export type Obstacle = "stepped" | "edited";

export interface Undoable extends Stroke {
  /** The board before the edit that began this stroke, and what that edit marked ahead of it. */
  before: Position;
  earlier: Mark[];
  obstacle?: Obstacle;
}

/** The user's strokes in a session. One can be undone while nothing but those has changed the board. */
export class OwnStrokes {
  private readonly strokes: Undoable[] = [];
  /** Where the user's last stroke or undo left the session. */
  position?: Position;

  /** Notes an edit that made these strokes, and led to the position `after`. */
  landed(strokes: Stroke[], after: Position): void {
    const before = { ...after, revision: after.revision - 1n };
    if (this.position?.generation !== before.generation) this.block("stepped");
    else if (this.position.revision !== before.revision) this.block("edited");
    this.position = after;
    strokes.forEach(({ id, marks }, index) => {
      const last = this.strokes.at(-1);
      if (last?.id === id) last.marks = last.marks.concat(marks);
      else this.strokes.push({ id, marks, before, earlier: marksOf(strokes.slice(0, index)) });
    });
  }

  block(obstacle: Obstacle): void {
    for (const stroke of this.strokes) stroke.obstacle ??= obstacle;
  }

  pop(): Undoable | undefined {
    return this.strokes.pop();
  }
}

/** The marks that take a stroke back, given the cells that were alive at its `before`. */
export function inverseOf({ marks, earlier }: Undoable, alive: Mark[]): Mark[] {
  const states = new Map([...alive, ...earlier].map((cell) => [keyOf(cell), cell.state]));
  return marks.map((mark) => ({ ...mark, state: states.get(keyOf(mark)) ?? 0 }));
}
