import { connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "./loopback.js";

/** One client's connection through a relay. */
export interface Link {
  /** The port that the server behind the relay sees it coming from. */
  readonly sourcePort: number | undefined;
  /** Sends the client a TCP reset. */
  cut(): void;
  /** Drops everything from now on, in both directions, but leaves the client's socket open. */
  silence(): void;
}

export interface Relay {
  readonly port: number;
  /** The connections that are open now. */
  readonly links: ReadonlySet<Link>;
  stop(): Promise<void>;
}

/** Relays TCP to a loopback port. It adds a round-trip time, but does not limit bandwidth. */
export async function startRelay(targetPort: number, roundTripMs = 0): Promise<Relay> {
  const links = new Set<Link>();
  const server = createServer({ noDelay: true }, (client) => {
    const link = linkTo(targetPort, client, roundTripMs);
    links.add(link);
    client.on("close", () => links.delete(link));
  });
  const listener = await listen(server);
  return { port: listener.port, links, stop: () => listener.close() };
}

function linkTo(port: number, client: Socket, roundTripMs: number): Link {
  const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
  // Over a real network, nothing is sent until the TCP handshake has made its round trip.
  const establishedAt = performance.now() + roundTripMs;
  let silent = false;

  function carry(from: Socket, to: Socket): void {
    let inFlight = Promise.resolve();
    const send = (deliver: () => void): void => {
      const due = Math.max(performance.now(), establishedAt) + roundTripMs / 2;
      inFlight = inFlight.then(async () => {
        const remainingMs = due - performance.now();
        if (remainingMs > 0) await sleep(Math.ceil(remainingMs));
        if (!silent || to === upstream) deliver();
      });
    };
    from.on("data", (chunk) => {
      if (!silent) send(() => to.write(chunk));
    });
    from.on("error", () => undefined); // "close" follows.
    from.on("close", () => send(() => to.destroySoon()));
  }
  carry(client, upstream);
  carry(upstream, client);

  return {
    get sourcePort() {
      return upstream.localPort;
    },
    cut() {
      // Node spins for ever at exit if a socket was reset while it was shutting down.
      if (client.writableEnded) client.destroy();
      else client.resetAndDestroy();
    },
    silence() {
      silent = true;
    },
  };
}
