import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import { KubewrightError, messageOf } from "../../core/internal.js";
import { addressOf, loginHeader } from "../config/proxy.js";

const PROXY_AUTHENTICATION_REQUIRED = 407;

/** Asks the proxy at the other end of `socket` to join it to the server. */
export function openTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  return proxy.protocol.startsWith("socks")
    ? openSocksTunnel(socket, proxy, server)
    : openHttpTunnel(socket, proxy, server);
}

async function openHttpTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const target = `${server.hostname}:${addressOf(server).port}`;
  const connect = request({
    createConnection: () => socket,
    method: "CONNECT",
    path: target,
    headers: { host: target, connection: "keep-alive", ...loginHeader(proxy) },
  });
  const [{ statusCode = 0 }] = (await once(connect.end(), "connect")) as [IncomingMessage];
  if (statusCode === PROXY_AUTHENTICATION_REQUIRED) {
    throw new KubewrightError(
      "CREDENTIALS_FAILED",
      `The proxy ${proxy.host} asks for a login (HTTP 407). Check the user and password in its URL.`,
    );
  }
  if (statusCode >= 300) throw new Error(`the proxy ${proxy.host} answered HTTP ${statusCode}`);
}

async function openSocksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  const login = { userId: unescape(proxy.username), password: unescape(proxy.password) };
  const failure = await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { type: 5, ...addressOf(proxy), ...login },
    destination: addressOf(server),
  }).then(() => undefined, messageOf);
  // Only the message is passed on, since the library's errors carry the password.
  if (failure !== undefined) throw new Error(`the proxy ${proxy.host} failed: ${failure}`);
}
