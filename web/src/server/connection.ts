import { Client } from "lifestream";

/** Browsers finish a request after its page has closed, but only up to 64 KiB in all. */
const MAX_KEEPALIVE_BYTES = 20_000;

const fetchOutlivingPage: typeof fetch = (url, init) => {
  const isSmall = init?.body instanceof Uint8Array && init.body.length < MAX_KEEPALIVE_BYTES;
  const isForSession = typeof url === "string" && url.includes("SessionService/");
  return fetch(url, { ...init, keepalive: isSmall && isForSession });
};

/** The user types the token for the very address that gets it, so that may be without TLS. */
export function connectTo(url: string): Client {
  return new Client(url, { interactive: true, allowPlaintext: true, fetch: fetchOutlivingPage });
}
