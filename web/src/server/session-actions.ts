import { type Client, Code, type Frame, hasCode, type Session, type ViewInput } from "lifestream";
import { boxAround, editOf, marksOf, type Stroke } from "../model/marks";
import { inverseOf, type Obstacle, OwnStrokes, type Position } from "../model/own-strokes";
import { ActionQueue, type Queued } from "../model/queue";
import { keepActions, takeKeptActions } from "../storage";
import { pointsOf, viewOf } from "./cells";

/** The uid keeps us out of a later session that takes the same name. */
export interface Target {
  sessionId: string;
  expectedUid: string;
}

interface ActionListener {
  onReply: (session: Session, strokes: Stroke[]) => void;
  onFailure: (error: unknown, action: Queued) => void;
}

/** A connection that has died in silence would otherwise hold up the queue for minutes. */
const CALL = { timeoutMs: 30_000 };

/** With more, the request may be too large to outlive the page. */
const MAX_MARKS_ON_CLOSING = 1000;

const OBSTACLES: Record<Obstacle, string> = {
  stepped: "That cannot be undone, because the board has moved on to another generation.",
  edited: "That cannot be undone, because the board has been changed since.",
};

const positionOf = ({ generation = 0n, revision = 0n }: Partial<Position>): Position => ({
  generation,
  revision,
});

/** One frame of a session, however large: the newest, or that of a position in its history. */
export async function readSession(
  connection: Client,
  { sessionId, expectedUid }: Target,
  view: ViewInput,
  { at, signal }: { at?: Position; signal?: AbortSignal },
): Promise<Frame> {
  const options = {
    view,
    signal,
    startGeneration: at?.generation,
    startRevision: at?.revision,
    maxFramesPerMessage: 1,
  };
  for await (const frame of connection.session(sessionId, expectedUid).watch(options)) return frame;
  throw new Error("The session is no longer there.");
}

const byUid = new Map<string, SessionActions>();

/** Performs the queue of a user's actions. It goes on after the user has left the session. */
export class SessionActions {
  readonly queue = new ActionQueue((action) => this.perform(action));
  private readonly own = new OwnStrokes();

  /** One for each session, so that a user who comes back joins the queue that is still going out. */
  static for(connection: Client, target: Target, listener: ActionListener): SessionActions {
    const known = byUid.get(target.expectedUid);
    const actions =
      known?.connection === connection ? known : new SessionActions(connection, target, listener);
    byUid.set(target.expectedUid, actions);
    actions.listener = listener;
    return actions;
  }

  private constructor(
    private readonly connection: Client,
    private readonly target: Target,
    private listener: ActionListener,
  ) {
    const watchPage = () => {
      const verb = this.queue.actions.length > 0 ? "addEventListener" : "removeEventListener";
      window[verb]("pagehide", this.saveWhatWaits);
      window[verb]("beforeunload", this.warnOfLoss);
    };
    this.queue.addEventListener("change", watchPage);
    this.queue.resume(takeKeptActions(target.expectedUid));
    watchPage();
  }

  /** What cannot go now, or does not arrive, is sent when this browser next opens the session. */
  private readonly saveWhatWaits = (): void => {
    for (const action of this.queue.takeLastChance()) this.send(action).catch(() => undefined);
    const kept = this.queue.actions.filter(({ kind }) => kind !== "undo");
    keepActions(this.target.expectedUid, kept, !this.canSendAtOnce);
  };

  private readonly warnOfLoss = (event: Event): void => {
    if (!this.canSendAtOnce) event.preventDefault();
  };

  private get canSendAtOnce(): boolean {
    const { actions, strokes } = this.queue;
    const isSmall = marksOf(strokes).length <= MAX_MARKS_ON_CLOSING;
    return isSmall && !this.connection.trouble && actions.every(({ kind }) => kind === "draw");
  }

  private async perform(action: Queued): Promise<void> {
    try {
      const { session } = await (action.kind === "undo"
        ? this.undo(action.requestId)
        : this.connection.retry(() => this.send(action)));
      const strokes = action.kind === "draw" ? action.strokes : [];
      if (session && strokes.length > 0) this.own.landed(strokes, positionOf(session));
      if (session) this.listener.onReply(session, strokes);
    } catch (error) {
      this.listener.onFailure(error, action);
    }
  }

  private send(action: Queued): Promise<{ session?: Session }> {
    const { sessions } = this.connection.stubs;
    const request = { ...this.target, requestId: action.requestId };
    switch (action.kind) {
      case "draw":
        return sessions.editSession({ ...request, ...editOf(marksOf(action.strokes)) }, CALL);
      case "update":
        return sessions.updateSession({ ...this.target, ...action.change }, CALL);
      case "step":
        return sessions.stepSession(request, CALL);
      default:
        return sessions.editSession({ ...request, ...editOf([]), clearAll: true }, CALL);
    }
  }

  /** The old states come from the session's history, since the screen may not have shown them. */
  private async undo(requestId: string): Promise<{ session?: Session }> {
    const [{ connection, target }, stroke, { position }] = [this, this.own.pop(), this.own];
    if (!stroke || !position) return {};
    if (stroke.obstacle) throw new Error(OBSTACLES[stroke.obstacle]);
    const view = viewOf(boxAround(stroke.marks));
    const before = await readSession(connection, target, view, { at: stroke.before });
    const request = {
      ...target,
      ...editOf(inverseOf(stroke, pointsOf(before))),
      requestId,
      expectedGeneration: position.generation,
      expectedRevision: position.revision,
    };
    try {
      const reply = await connection.retry(() =>
        connection.stubs.sessions.editSession(request, CALL),
      );
      this.own.position = reply.session && positionOf(reply.session);
      return reply;
    } catch (error) {
      if (!hasCode(error, Code.Aborted)) throw error;
      const hasStepped = error.field === "expected_generation";
      throw new Error(OBSTACLES[hasStepped ? "stepped" : "edited"], { cause: error });
    }
  }
}
