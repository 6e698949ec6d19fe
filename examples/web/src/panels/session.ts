import { element, onClick, onSubmit, setText } from "../dom";
import { writeLink } from "../link";

interface SessionActions {
  create: (name: string) => void;
  join: (name: string) => void;
  clear: () => void;
  leave: () => void;
}

export function bindSessionPanel({ create, join, clear, leave }: SessionActions): void {
  onSubmit("session-form", (buttonId) => {
    const name = element("session-name", HTMLInputElement).value.trim();
    (buttonId === "create" ? create : join)(name);
  });
  onClick("clear", clear);
  onClick("leave", leave);
}

export function showSession(name?: string): void {
  element("outside-session").hidden = name !== undefined;
  element("inside-session").hidden = name === undefined;
  setText("current-session", name ?? "");
  writeLink("session", name);
}
