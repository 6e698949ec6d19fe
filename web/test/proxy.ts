// A slow or faulty network between the browser and a server.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { TestContext } from "node:test";

export interface Network {
  url: string;
  /** There and back. */
  latencyMs: number;
  dropsUpgrades: boolean;
}

export async function networkTo(context: TestContext, address: string): Promise<Network> {
  const [sockets, [host, port]] = [new Set<Socket>(), address.split(":")];
  const network = { url: "", latencyMs: 0, dropsUpgrades: false };
  const pipe = (from: Socket, to: Socket) => {
    let last = Promise.resolve<unknown>(undefined);
    const later = (action: () => void) => {
      const delay = new Promise((resolve) => setTimeout(resolve, network.latencyMs / 2));
      last = Promise.all([last, delay]).then(action);
    };
    sockets.add(from);
    from.on("data", (bytes) => {
      const text = bytes.toString("latin1");
      const passed = network.dropsUpgrades ? text.replace(/^upgrade:.*\r\n/im, "") : text;
      later(() => to.write(passed, "latin1"));
    });
    from.on("error", () => undefined).on("close", () => later(() => to.end()));
  };
  const proxy = createServer((browser) => {
    const server = connect(Number(port), host);
    pipe(browser, server);
    pipe(server, browser);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  context.after(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  network.url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/`;
  return network;
}
