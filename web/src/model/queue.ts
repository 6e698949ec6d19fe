import { newId, type Sharing } from "lifestream";
import type { Clock } from "./document";
import type { Stroke } from "./marks";

export type Action =
  | { kind: "draw"; strokes: Stroke[] }
  | { kind: "update"; change: Partial<Clock> & { sharing?: Sharing } }
  | { kind: "step" }
  | { kind: "clear" }
  | { kind: "undo" };

/** Every attempt bears the same id, so an action lands once even if a reply is lost. */
export type Queued = Action & { requestId: string };

/** It keeps a person's drawing within a guest's quota of edits a second. */
const MIN_GAP_MS = 100;

/** All that a user does to a session: one action at a time, in order. Fires `change`. */
export class ActionQueue extends EventTarget {
  /** The first may be on its way. */
  readonly actions: Queued[] = [];
  /** Resolves once all that is queued now has been performed. */
  drained = Promise.resolve();
  /** The last action, until it is sent. Strokes that follow it can still join it. */
  private unsent?: Queued;
  private gap?: Promise<unknown>;

  /** `perform` waits out any outage, and reports its own failures. */
  constructor(private readonly perform: (action: Queued) => Promise<void>) {
    super();
  }

  get strokes(): Stroke[] {
    return this.actions.flatMap((action) => (action.kind === "draw" ? action.strokes : []));
  }

  push(action: Action): void {
    if (action.kind === "draw" && this.unsent?.kind === "draw")
      this.unsent.strokes.push(...action.strokes);
    else this.enqueue((this.unsent = { ...action, requestId: newId() }));
    this.dispatchEvent(new Event("change"));
  }

  /** Takes up actions that an earlier page left. They may have landed, so they keep their ids. */
  resume(actions: Queued[]): void {
    this.unsent = undefined;
    for (const action of actions) this.enqueue(action);
  }

  /** For a page that is closing: the drawings that can go at once, since they overtake nothing. */
  takeLastChance(): Queued[] {
    this.unsent = undefined;
    const barrier = this.actions.findIndex(({ kind }, index) => index > 0 && kind !== "draw");
    return this.actions.slice(0, barrier < 0 ? undefined : barrier).filter(isDrawing);
  }

  private enqueue(action: Queued): void {
    this.actions.push(action);
    this.drained = this.drained.then(async () => {
      await this.gap;
      this.gap = new Promise((resolve) => setTimeout(resolve, MIN_GAP_MS));
      if (this.unsent === action) this.unsent = undefined;
      await this.perform(action);
      this.actions.shift();
      this.dispatchEvent(new Event("change"));
    });
  }
}

const isDrawing = ({ kind }: Action) => kind === "draw";
