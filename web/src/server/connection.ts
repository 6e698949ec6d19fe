import { type Client, createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { LifeService } from "../generated/life/v1/life_service_pb";
import { SessionService } from "../generated/life/v1/session_service_pb";

export interface Connection {
  address: string;
  life: Client<typeof LifeService>;
  sessions: Client<typeof SessionService>;
}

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

export function connect(address: string, token: string): Connection {
  const authorize: Interceptor = (next) => (request) => {
    if (token) request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const transport = createGrpcWebTransport({ baseUrl: address, interceptors: [authorize] });
  return {
    address,
    life: createClient(LifeService, transport),
    sessions: createClient(SessionService, transport),
  };
}

/** Not `randomUUID`, which pages served over plain HTTP do not have. */
export function newRequestId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
