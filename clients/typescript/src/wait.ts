/** Waits until the time is up, the signal is aborted, or the event fires. */
export function wait(
  ms: number,
  signal?: AbortSignal,
  event?: [EventTarget, string],
): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      event?.[0].removeEventListener(event[1], end);
      resolve();
    };
    const timer = ms < Infinity ? setTimeout(end, ms) : undefined;
    signal?.addEventListener("abort", end);
    event?.[0].addEventListener(event[1], end);
  });
}
