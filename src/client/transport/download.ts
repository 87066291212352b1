// Downloads a file, such as a chart, from a server that is not the cluster's.
import type { IncomingHttpHeaders } from "node:http";
import { rootCertificates } from "node:tls";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import {
  KubewrightError,
  messageOf,
  onAbort,
  printable,
  retry,
  withDeadline,
} from "../../core/internal.js";
import { MIB } from "../../manifest/internal.js";
import { chooseProxy, loginHeader } from "../config/proxy.js";
import { dial } from "./dial.js";
import { ConnectionError, Exchange } from "./exchange.js";

export interface Download {
  readonly url: URL;
  /** The Authorization header for one address. It is asked again at each redirect. */
  readonly authorize: (url: URL) => Promise<string | undefined>;
  readonly accept?: string;
  /** Asks for gzip on the wire. Never for an archive, which servers label as gzip in error. */
  readonly compress?: boolean;
  readonly maxBytes: number;
  readonly certificateAuthority: string | undefined;
  readonly signal: AbortSignal;
}

export interface Reply {
  /** Where the redirects ended. */
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Empty unless the status is 200. */
  readonly body: Buffer;
}

const MAX_REDIRECTS = 10;
const RETRIES = { attempts: 3, firstDelayMs: 250 };
const SILENCE_MS = 30_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];

/** The server gave no answer, or is overloaded or failing. The chart may well exist. */
export class ServerDownError extends KubewrightError {
  constructor(url: URL, reason: string) {
    super("CHART_DOWNLOAD_FAILED", downloadFailed(url, reason).message);
  }
}

/** A GET that follows redirects and retries transient failures. */
export async function download(request: Download): Promise<Reply> {
  let { url } = request;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const authorization = await request.authorize(url);
    const reply = await retry(() => getOnce(request, url, authorization), {
      ...RETRIES,
      signal: request.signal,
      shouldRetry: (error) => error instanceof ServerDownError,
    });
    const { location } = reply.headers;
    if (!REDIRECTS.includes(reply.status) || location === undefined) return reply;
    url = linkFrom(url, location);
  }
  throw downloadFailed(request.url, `it redirects over ${MAX_REDIRECTS} times. Check the address`);
}

/** Resolves a link or redirect that a server gave. Refuses one that leads from HTTPS to HTTP. */
export function linkFrom(base: URL, link: string): URL {
  const url = URL.canParse(link, base.href) ? new URL(link, base) : undefined;
  if (url && (url.protocol === "https:" || url.protocol === base.protocol)) return url;
  const wanted = base.protocol === "https:" ? "HTTPS" : "HTTP";
  throw downloadFailed(base, `it points to an address that is not ${wanted}. Tell its owner`);
}

/** The body of a reply, or the error that its status stands for. */
export function bodyOf(reply: Reply): Buffer {
  if (reply.status === 200) return reply.body;
  throw statusError(reply);
}

function statusError({ url, status }: Reply): KubewrightError {
  const advice =
    status === 401 || status === 403
      ? `Check the chart's address, and its credentials for ${url.host}`
      : "Check the address, or try again later";
  const reason = `the server answered HTTP ${status}. ${advice}`;
  const isDown = status >= 500 || TRANSIENT_STATUSES.includes(status);
  return isDown ? new ServerDownError(url, reason) : downloadFailed(url, reason);
}

/** Without the login and the query, which may be a signed token. */
export function describeUrl(url: URL): string {
  return printable(`${url.protocol}//${url.host}${url.pathname}`);
}

export function downloadFailed(url: URL, reason: string): KubewrightError {
  const message = `Could not download ${describeUrl(url)}: ${reason}.`;
  return new KubewrightError("CHART_DOWNLOAD_FAILED", message);
}

/** Throws a `ServerDownError` if another attempt may succeed. */
async function getOnce(request: Download, url: URL, authorization?: string): Promise<Reply> {
  const headers = {
    accept: request.accept ?? "*/*",
    "user-agent": "kubewright",
    ...(request.compress && { "accept-encoding": "gzip" }),
    ...(authorization !== undefined && { authorization }),
  };
  // The end of this scope closes the connection, even if the body is unread.
  const reply = await withDeadline(
    { signal: request.signal, timeoutMs: Infinity },
    async (signal) => {
      const exchange = await send(url, headers, { ...request, signal });
      await exchange.head();
      const body = exchange.status === 200 ? await readBody(exchange, request) : Buffer.alloc(0);
      return { url, status: exchange.status, headers: exchange.headers, body };
    },
  ).catch((error: unknown) => {
    throw asDownloadError(error, url);
  });
  if (TRANSIENT_STATUSES.includes(reply.status)) throw statusError(reply);
  return reply;
}

/** Sends a GET on a connection of its own, through the proxy that the environment names. */
async function send(
  url: URL,
  headers: Readonly<Record<string, string>>,
  { certificateAuthority: ca, signal }: Download,
): Promise<Exchange> {
  const { Http1Channel } = await import("./http1-channel.js");
  const proxy = chooseProxy(url, undefined, process.env);
  // Many proxies tunnel only to port 443, so they are asked to forward plain HTTP instead.
  const forwarder =
    url.protocol === "http:" && proxy?.protocol.startsWith("http") ? proxy : undefined;
  const connection = {
    proxy: forwarder ? undefined : proxy,
    certificateAuthority: ca && [...rootCertificates, ca].join("\n"),
    insecureSkipTlsVerify: false,
  };
  const socket = await dial(
    { server: forwarder ?? url, connection, connectTimeoutMs: SILENCE_MS, http1Only: true },
    signal,
  );
  onAbort(signal, () => socket.destroy());
  signal.throwIfAborted();
  const request = {
    method: "GET",
    path: (forwarder ? url.origin : "") + url.pathname + url.search,
    headers: { ...headers, connection: "close", ...(forwarder && loginHeader(forwarder)) },
  };
  const options = { server: url, signal, silenceMs: SILENCE_MS };
  return new Exchange(new Http1Channel(socket, url), request, options);
}

async function readBody(
  exchange: Exchange,
  { url, compress, maxBytes }: Download,
): Promise<Buffer> {
  const tooLarge = (): KubewrightError =>
    new KubewrightError(
      "LIMIT_EXCEEDED",
      `${describeUrl(url)} is over ${maxBytes / MIB} MiB, which is the limit. Check the address.`,
    );
  if (Number(exchange.headers["content-length"]) > maxBytes) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of exchange.chunks()) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (!compress || exchange.headers["content-encoding"] !== "gzip") return body;
  return promisify(gunzip)(body, { maxOutputLength: maxBytes }).catch((error: unknown) => {
    throw error instanceof RangeError ? tooLarge() : error;
  });
}

/** The transport's errors give advice about a cluster and its kubeconfig, which does not fit here. */
function asDownloadError(error: unknown, url: URL): KubewrightError {
  const failure =
    error instanceof KubewrightError ? error : new ConnectionError(url, "sent", error);
  if (failure.code === "INVALID_KUBECONFIG")
    return failure.amend({ code: "CHART_DOWNLOAD_FAILED" });
  if (!(failure instanceof ConnectionError)) return failure;
  const reason = printable(messageOf(failure.cause).trim()) || "no connection";
  return failure.code === "TLS_FAILED"
    ? downloadFailed(
        url,
        `${reason}. Give certificateAuthority, or plainHttp for a registry without TLS`,
      )
    : new ServerDownError(url, `${reason}. Check the address and the network`);
}
