import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type AddressInfo, type Server, type Socket } from "node:net";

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

/**
 * A port to listen on later. It lies below the range that the kernel hands out, so neither an
 * outgoing connection nor a `listen(0)` takes it in the meantime.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    try {
      const probe = await listen(createServer(), randomInt(12_000, 32_768));
      await probe.close();
      return probe.port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}
