import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import {
  checkServerIdentity,
  connect as connectTls,
  createSecureContext,
  rootCertificates,
  type ConnectionOptions,
  type SecureContext,
  type SecureContextOptions,
} from "node:tls";
import { abortError, KubewrightError, openScope, untilAborted } from "../../core/internal.js";
import type { Connection, Credentials } from "../config/connection.js";
import { addressOf } from "../config/proxy.js";
import { ConnectionError } from "./exchange.js";

export interface Destination {
  readonly server: URL;
  readonly connection: Pick<
    Connection,
    "proxy" | "certificateAuthority" | "tlsServerName" | "insecureSkipTlsVerify"
  >;
  readonly clientCertificate?: Credentials["clientCertificate"];
  readonly connectTimeoutMs: number;
  readonly http1Only?: boolean;
}

/** Opens a connection that is ready for HTTP, through the proxy if there is one. */
export async function dial(destination: Destination, signal: AbortSignal): Promise<Socket> {
  const { server, connection, connectTimeoutMs } = destination;
  const { proxy, certificateAuthority: ca } = connection;
  const scope = openScope([signal], connectTimeoutMs);
  const layers: Socket[] = [];
  const establish = async (socket: Socket, event: string): Promise<Socket> => {
    // Prevents an unhandled error event. The socket's user listens for errors itself.
    layers.push(socket.on("error", () => undefined));
    await once(socket, event, { signal: scope.signal });
    return socket;
  };
  const secure = (socket: Socket, name: string, options?: ConnectionOptions): Promise<Socket> =>
    establish(connectTls({ socket, ...identifiedAs(name), ...options }), "secureConnect");

  try {
    const firstHop = addressOf(proxy ?? server);
    const [first, secureContext] = await Promise.all([
      establish(connectTcp({ ...firstHop, noDelay: true }), "connect"),
      server.protocol === "https:" ? prepareTls(destination) : undefined,
    ]);
    let socket = first;
    if (proxy) {
      if (proxy.protocol === "https:") {
        // kubectl checks a proxy against the cluster's authority, so kubeconfigs carry it there.
        socket = await secure(socket, firstHop.host, trusting(ca && [ca, ...rootCertificates]));
      }
      const { openTunnel } = await import("./tunnel.js");
      await untilAborted(openTunnel(socket, proxy, server), scope.signal);
    }
    if (secureContext) {
      socket = await secure(socket, connection.tlsServerName ?? addressOf(server).host, {
        ALPNProtocols: destination.http1Only ? ["http/1.1"] : ["h2", "http/1.1"],
        secureContext,
        rejectUnauthorized: !connection.insecureSkipTlsVerify,
      });
    }
    for (const layer of layers) layer.unref();
    return socket;
  } catch (error) {
    for (const layer of layers.reverse()) layer.destroy();
    if (signal.aborted) throw abortError(signal);
    if (scope.signal.aborted) {
      throw new ConnectionError(server, "connecting", `no connection in ${connectTimeoutMs} ms`);
    }
    throw error instanceof KubewrightError
      ? error
      : new ConnectionError(server, "connecting", error);
  } finally {
    scope.close();
  }
}

/** A process's first context takes tens of milliseconds, so it is made while TCP connects. */
async function prepareTls({ connection, clientCertificate }: Destination): Promise<SecureContext> {
  await nextTurn();
  return createSecureContext({
    ...trusting(connection.certificateAuthority),
    ...clientCertificate,
  });
}

/** As in Go, an authority need not be a root: an intermediate or the server's own certificate do. */
function trusting(ca: string | string[] | undefined): SecureContextOptions {
  return { ca, allowPartialTrustChain: ca !== undefined };
}

/** The certificate must match `name`, though an address may not be sent as the server name. */
function identifiedAs(name: string): ConnectionOptions {
  return {
    servername: isIP(name) ? undefined : name,
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
  };
}
