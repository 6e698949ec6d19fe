/** A URL from what people type, such as HOST:PORT. */
export function serverUrl(typed: string): string {
  const address = typed.trim().replace(/\/+$/, "");
  return /^https?:\/\//i.test(address) ? address : `${location.protocol}//${address}`;
}

/** Browsers do not say why a call failed, so this finds out what it can. */
export async function diagnose(address: string): Promise<string> {
  if (!URL.canParse(address)) return `${address} is not an address. Write HOST:PORT, or a URL.`;
  const { origin, protocol } = new URL(address);
  const answers = await fetch(`${address}/healthz`, {
    mode: "no-cors",
    cache: "no-store",
    signal: AbortSignal.timeout(5000),
  }).then(
    () => true,
    () => false,
  );
  if (answers) {
    return origin === location.origin
      ? "The connection was lost; trying again."
      : `${address} answers, but not to this page. Start it with --allow-origin ${location.origin}`;
  }
  if (protocol === "http:" && location.protocol === "https:") {
    return `${address} does not answer, or the browser keeps this https page from calling it.`;
  }
  const doubt =
    protocol === "https:"
      ? " Open that address to see whether the browser trusts its certificate."
      : "";
  return `${address} does not answer; trying again. Is the server running?${doubt}`;
}
