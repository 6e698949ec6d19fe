import { element, onClick, setShown, setText } from "../dom";
import { explain } from "../server/errors";
import type { Run } from "../server/run";

export function bindNotices(): void {
  // An error is about the last thing that the user did, so the next thing ends it.
  const hideIfPressed = ({ target }: MouseEvent) => {
    if (target instanceof Element && target.closest("button, #tools") && !target.closest("#zoom"))
      showError();
  };
  addEventListener("click", hideIfPressed, { capture: true });
  onClick("dismiss-notice", () => showNotice());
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
  if (error instanceof DOMException && error.name === "AbortError") return;
  setShown("error", error !== undefined);
  setText("error-text", error === undefined ? "" : explain(error));
}

/** For what is worth knowing, but went through. With no text, it hides the last one. */
export function showNotice(text = ""): void {
  setShown("notice", text !== "");
  setText("notice-text", text);
}

/** Shows what the run on screen is waiting for. */
export function showWork(run?: Run): void {
  const { reached = 0n, target = 0n } = run?.progress ?? {};
  showWaiting(showWork, run?.isBusy ?? false);
  setShown("progress", run?.progress !== undefined);
  setText(
    "progress-text",
    `At generation ${reached.toLocaleString()} of ${target.toLocaleString()}`,
  );
}

const waits = new Set<unknown>();

/** Shows that work is going on for as long as any `reason` is waiting. */
function showWaiting(reason: unknown, isWaiting: boolean): void {
  if (isWaiting) waits.add(reason);
  else waits.delete(reason);
  setShown("working", waits.size > 0);
}

/** Shows that `work` is going on, and then its error if it fails. */
export async function attempt(work: Promise<unknown>, signal?: AbortSignal): Promise<boolean> {
  showWaiting(work, true);
  signal?.addEventListener("abort", () => showWaiting(work, false));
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
