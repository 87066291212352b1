import { type ClientRequest, request as requestPlainly, type RequestOptions } from "node:http";
import { request as requestSecurely } from "node:https";
import { isIP, type Socket } from "node:net";
import { connect as connectTls, rootCertificates } from "node:tls";
import { addressOf, chooseProxy, dial, loginHeader } from "../../../client/internal.js";
import { KubewrightError, messageOf } from "../../../core/internal.js";

export interface RouteOptions {
  readonly headers: Readonly<Record<string, string>>;
  readonly certificateAuthority: string | undefined;
  readonly signal: AbortSignal;
}

const SILENCE_MS = 30_000;

/** A GET on a connection of its own, straight or through the proxy that the variables name. */
export async function openRequest(url: URL, options: RouteOptions): Promise<ClientRequest> {
  const { certificateAuthority, signal } = options;
  // As in Go, a given certificate is trusted even if it is an intermediate or the server's own.
  const trust = certificateAuthority !== undefined && {
    ca: [...rootCertificates, certificateAuthority],
    allowPartialTrustChain: true,
  };
  const path = url.pathname + url.search;
  const headers = { ...options.headers, host: url.host };
  const send = (to: URL, more: RequestOptions): ClientRequest => {
    const request = to.protocol === "https:" ? requestSecurely : requestPlainly;
    const outgoing = request({ ...addressOf(to), path, headers, signal, ...trust, ...more });
    return outgoing.setTimeout(SILENCE_MS, () => {
      outgoing.destroy(new Error(`no answer in ${SILENCE_MS} ms`));
    });
  };

  const proxy = proxyFor(url);
  if (!proxy) return send(url, { agent: false, timeout: SILENCE_MS });
  if (url.protocol === "http:" && proxy.protocol.startsWith("http")) {
    // Many proxies tunnel only to port 443, so plain HTTP is left for them to forward.
    return send(proxy, {
      agent: false,
      path: url.origin + path,
      headers: { ...headers, ...loginHeader(proxy) },
    });
  }
  const socket = await tunnel(url, proxy, options);
  const { host } = addressOf(url);
  const servername = isIP(host) ? undefined : host;
  return send(url, {
    createConnection: () =>
      url.protocol === "https:" ? connectTls({ socket, host, servername, ...trust }) : socket,
  });
}

function proxyFor(url: URL): URL | undefined {
  try {
    return chooseProxy(url, undefined, process.env);
  } catch (error) {
    // The client blames the kubeconfig, which has no part in a download.
    throw new KubewrightError("CHART_DOWNLOAD_FAILED", messageOf(error));
  }
}

/** Dialled as plain HTTP, since TLS from `dial` would offer HTTP/2. */
async function tunnel(url: URL, proxy: URL, options: RouteOptions): Promise<Socket> {
  const { certificateAuthority, signal } = options;
  const socket = await dial(
    {
      server: new URL(`http://${url.hostname}:${addressOf(url).port}`),
      connection: { proxy, certificateAuthority, insecureSkipTlsVerify: false },
      clientCertificate: undefined,
      connectTimeoutMs: SILENCE_MS,
    },
    signal,
  );
  return socket.ref();
}
