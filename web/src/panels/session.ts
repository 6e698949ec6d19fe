import { chip, element, onClick, onSubmit, setShown, setText } from "../dom";
import type { Session } from "../generated/life/v1/session_service_pb";
import type { Connection } from "../server/connection";
import type { SharedRun } from "../server/shared-run";

const LIST_INTERVAL_MS = 5000;

interface SessionActions {
  create: (name: string) => Promise<unknown>;
  join: (name: string) => Promise<unknown>;
  leave: () => void;
  currentRun: () => SharedRun | undefined;
  connection: () => Connection;
}

export class SessionPanel {
  private readonly outside = element("outside-session", HTMLFieldSetElement);
  private readonly sharing = element("sharing", HTMLSelectElement);
  private listed = "";

  constructor(private readonly actions: SessionActions) {
    const { create, join, leave, currentRun } = actions;
    onSubmit("session-form", (buttonId) => {
      const name = element("session-name", HTMLInputElement).value.trim();
      void this.enter(buttonId === "create" ? create : join, name);
    });
    // The second click of a double click would land on whatever has taken the first button's place.
    const ignoreRepeat = (event: MouseEvent) => {
      if (event.detail < 2) return;
      event.preventDefault();
      event.stopPropagation();
    };
    const dialog = element("confirm-clear", HTMLDialogElement);
    for (const part of [element("session-form"), dialog])
      part.addEventListener("click", ignoreRepeat, { capture: true });
    onClick("clear", () => {
      dialog.returnValue = "";
      dialog.showModal();
    });
    dialog.addEventListener("close", () => {
      if (dialog.returnValue === "clear") void currentRun()?.edit({ clearAll: true });
    });
    onClick("leave", leave);
    this.sharing.addEventListener("change", () => currentRun()?.share(Number(this.sharing.value)));
    setInterval(() => document.hidden || this.outside.hidden || void this.list(), LIST_INTERVAL_MS);
  }

  /** `controls` says whether the caller may clear the session and change its sharing. */
  show(session: Session | undefined, controls: boolean): void {
    setShown("outside-session", !session);
    setShown("inside-session", session !== undefined);
    for (const id of ["clear", "sharing-label"]) setShown(id, controls);
    setText("current-session", session?.sessionId ?? "");
    if (session) this.sharing.value = String(session.sharing);
  }

  /** Shows the sessions that the caller may watch, and gives their names. */
  async list(): Promise<string[]> {
    // The status line tells of an outage, and joining tells of a store that is down.
    const page = await this.actions
      .connection()
      .sessions.listSessions({})
      .catch(() => undefined);
    const names = page?.sessions.map(({ sessionId }) => sessionId) ?? [];
    if (names.join() !== this.listed) {
      this.listed = names.join();
      element("sessions").replaceChildren(
        ...names.map((name) => chip(name, () => void this.enter(this.actions.join, name))),
      );
    }
    return names;
  }

  private async enter(how: (name: string) => Promise<unknown>, name: string): Promise<void> {
    this.outside.disabled = true;
    await how(name);
    this.outside.disabled = false;
  }
}
