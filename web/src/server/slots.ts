// Over HTTP/1.1 a browser opens six connections to a server, for all its tabs together, and each
// stream holds one. So only a few tabs stream, and the others poll.

const STREAM_SLOTS = 3;
const POLL_INTERVAL_MS = 100;

/** Runs `stream` if a slot is free, and otherwise calls `poll` over and over. */
export async function streamOrPoll(
  address: string,
  signal: AbortSignal,
  stream: () => Promise<void>,
  poll: () => Promise<void>,
): Promise<void> {
  // TLS brings HTTP/2, which has no such limit. A page that is not secure has no locks.
  if (address.startsWith("https:") || !isSecureContext) return stream();
  const useSlot = async (lock: Lock | null) => {
    if (lock) await stream();
    return lock !== null;
  };
  for (;;) {
    for (let slot = 0; slot < STREAM_SLOTS; slot++) {
      if (await navigator.locks.request(`${address} ${slot}`, { ifAvailable: true }, useSlot))
        return;
    }
    await poll();
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    signal.throwIfAborted();
  }
}
