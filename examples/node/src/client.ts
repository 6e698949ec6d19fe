import { createChannel, createClientFactory, Metadata } from "nice-grpc";
import { errorDetailsClientMiddleware } from "nice-grpc-error-details";
import { LifeServiceDefinition } from "./generated/life/v1/life_service.js";

export function connect(address: string, token?: string) {
  const isLocal = /^(127\.0\.0\.1|localhost|\[::1\]):\d+$/.test(address);
  if (token && !isLocal && !process.env.LIFESTREAM_ALLOW_PLAINTEXT)
    throw new Error("this has no TLS; to send the token anyway, set LIFESTREAM_ALLOW_PLAINTEXT=1");
  // By default gRPC waits up to two minutes before it dials a lost server again.
  const channel = createChannel(address, undefined, { "grpc.max_reconnect_backoff_ms": 1000 });
  const metadata = Metadata(token ? { authorization: `Bearer ${token}` } : {});
  const client = createClientFactory()
    .use(errorDetailsClientMiddleware)
    .create(LifeServiceDefinition, channel, { "*": { metadata } });
  return { client, channel };
}
