import { once } from "node:events";
import type { AddressInfo, Server, Socket } from "node:net";
import type { Duplex } from "node:stream";

export interface Listener {
  readonly port: number;
  /** The open TCP connections. */
  readonly sockets: ReadonlySet<Socket>;
  /** Stops listening and ends the open connections. */
  close(): Promise<void>;
}

/** Starts any TCP, TLS or HTTP server on loopback; by default on a free port. */
export async function listen(server: Server, port = 0, host = "127.0.0.1"): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, host), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    sockets,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}

/** Joins two connections. What one has sent still reaches the other after the first has closed. */
export function splice(one: Duplex, other: Duplex): void {
  const carry = (from: Duplex, to: Duplex): void => {
    from.on("error", () => undefined); // "close" follows.
    from.on("close", () => to.unpipe(from).end().resume());
    from.pipe(to);
  };
  carry(one, other);
  carry(other, one);
}

export { freePort } from "../../src/testing/control-plane/ports.js";
