import type { Client, Session, Sharing } from "lifestream";
import { chip, element, onClick, onSubmit, setShown, setText } from "../dom";
import type { SharedRun } from "../server/shared-run";

const LIST_INTERVAL_MS = 5000;
const PAGE_SIZE = 100;

interface SessionActions {
  create: (name: string, sharing: Sharing) => Promise<unknown>;
  join: (name: string) => Promise<unknown>;
  leave: () => void;
  currentRun: () => SharedRun | undefined;
  connection: () => Client;
}

export class SessionPanel {
  private readonly outside = element("outside-session", HTMLFieldSetElement);
  private readonly sharing = element("sharing", HTMLSelectElement);
  private listed = "";
  private pageCount = 1;

  constructor(private readonly actions: SessionActions) {
    const { create, join, leave, currentRun } = actions;
    onSubmit("session-form", (buttonId) => {
      const name = element("session-name", HTMLInputElement).value.trim();
      const sharing = Number(element("new-sharing", HTMLSelectElement).value);
      void this.enter(buttonId === "create" ? () => create(name, sharing) : join, name);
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
      if (dialog.returnValue === "clear") currentRun()?.clear();
    });
    onClick("leave", leave);
    this.sharing.addEventListener("change", () => currentRun()?.share(Number(this.sharing.value)));
    setInterval(() => document.hidden || this.outside.hidden || void this.list(), LIST_INTERVAL_MS);
  }

  /** `controls` says whether the caller may clear the session and change its sharing. */
  show(session: Session | undefined, controls: boolean, everyoneIsAdmin: boolean): void {
    setShown("outside-session", !session);
    setShown("inside-session", session !== undefined);
    setShown("clear", controls);
    // Sharing binds no admin, so where all are admins, there is no choice to offer.
    setShown("sharing-label", controls && !everyoneIsAdmin);
    setShown("new-sharing-label", !everyoneIsAdmin);
    setShown("no-privacy", everyoneIsAdmin);
    setText("current-session", session?.sessionId ?? "");
    if (session && !this.sharing.matches(":focus")) this.sharing.value = String(session.sharing);
  }

  /** Shows the sessions that the caller may watch, and gives their names. */
  async list(): Promise<string[]> {
    const names: string[] = [];
    let pageToken = "";
    for (let pages = 0; pages === 0 || (pageToken && pages < this.pageCount); pages++) {
      // The status line tells of an outage, and joining tells of a store that is down.
      const page = await this.actions
        .connection()
        .stubs.sessions.listSessions({ pageSize: PAGE_SIZE, pageToken })
        .catch(() => undefined);
      names.push(...(page?.sessions ?? []).map(({ sessionId }) => sessionId));
      pageToken = page?.nextPageToken ?? "";
    }
    const more = () => {
      this.pageCount *= 2;
      void this.list();
    };
    if (names.join() + pageToken !== this.listed) {
      this.listed = names.join() + pageToken;
      element("sessions").replaceChildren(
        ...names.map((name) => chip(name, () => void this.enter(this.actions.join, name))),
        ...(pageToken ? [chip("Show more", more)] : []),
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
