import { invalid } from "./errors.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** From HOST:PORT, or a URL. */
export function urlOf(address: string): string {
  const url = address.includes("://") ? address : `http://${address}`;
  if (!/^https?:\/\/[^?#]+$/i.test(url) || !URL.canParse(url))
    throw invalid("address", `"${address}" is neither HOST:PORT nor an http or https URL`);
  return url.replace(/\/+$/, "");
}

/** Throws if others on the network could read a token that goes there. */
export function checkPrivacy(url: string): void {
  const { protocol, hostname } = new URL(url);
  if (protocol === "https:" || LOOPBACK.test(hostname)) return;
  const advice =
    "if the network is private, give allowPlaintext or set LIFESTREAM_ALLOW_PLAINTEXT=1";
  throw invalid("token", `it would go to ${hostname} without TLS; use https://, or ${advice}`);
}
