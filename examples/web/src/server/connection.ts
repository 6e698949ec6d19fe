import { type Client, createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { LifeService } from "../generated/life/v1/life_service_pb";
import { SessionService } from "../generated/life/v1/session_service_pb";

export interface Connection {
  life: Client<typeof LifeService>;
  sessions: Client<typeof SessionService>;
}

export function connect(address: string, token: string): Connection {
  const authorize: Interceptor = (next) => (request) => {
    if (token) request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const transport = createGrpcWebTransport({ baseUrl: address, interceptors: [authorize] });
  return {
    life: createClient(LifeService, transport),
    sessions: createClient(SessionService, transport),
  };
}

/** Not `randomUUID`, which pages served over plain HTTP do not have. */
export function newRequestId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
