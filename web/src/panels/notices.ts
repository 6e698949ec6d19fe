import { Code, ConnectError } from "@connectrpc/connect";
import { element, setShown, setText } from "../dom";

export function bindNotices(): void {
  // An error is about the last thing that the user did, so the next thing ends it.
  const hideIfPressed = ({ target }: MouseEvent) => {
    if (target instanceof Element && target.closest("button, #tools") && !target.closest("#zoom"))
      showError();
  };
  addEventListener("click", hideIfPressed, { capture: true });
}

export function showStatus(
  text: string,
  state: "connecting" | "connected" | "trouble",
  advice = "",
): void {
  setText("status", text);
  element("status").dataset.state = state;
  setText("offline", advice);
  setShown("offline", advice !== "");
}

/** Dims a board that no longer shows the present. */
export function showStale(cause: "gone" | "offline", isStale: boolean): void {
  const { classList } = element("stage");
  classList.toggle(cause, isStale);
  classList.toggle("stale", classList.contains("gone") || classList.contains("offline"));
}

/** With no error, it hides the last one. */
export function showError(error?: unknown): void {
  const failure = error === undefined ? undefined : ConnectError.from(error);
  // The server panel says what to do about a token.
  if (failure?.code === Code.Unauthenticated) return;
  // The server names the field of its API first, which means nothing here.
  const text = failure?.rawMessage.replace(/^[a-z_.]+: /, "") ?? "";
  setShown("error", text !== "");
  setText("error-text", text.charAt(0).toUpperCase() + text.slice(1));
}

const waits = new Set<unknown>();

/** Shows that work is going on for as long as any `reason` is waiting. */
export function showWaiting(reason: unknown, isWaiting: boolean): void {
  if (isWaiting) waits.add(reason);
  else waits.delete(reason);
  setShown("working", waits.size > 0);
}

/** Shows that `work` is going on, and then its error if it fails. */
export async function attempt(work: Promise<unknown>, signal?: AbortSignal): Promise<boolean> {
  showWaiting(work, true);
  try {
    await work;
    return true;
  } catch (error) {
    if (!signal?.aborted) showError(error);
    return false;
  } finally {
    showWaiting(work, false);
  }
}
