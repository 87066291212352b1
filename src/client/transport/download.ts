// Downloads a file, such as a chart, from a server that is not the cluster's.
import type { IncomingHttpHeaders } from "node:http";
import { KubewrightError, messageOf, printable, retry, sleep } from "../../core/internal.js";
import { parseRetryAfter } from "../api-error.js";
import { ConnectionError } from "./exchange.js";

export interface Download {
  readonly url: URL;
  /** The Authorization header for one address. It is asked again at each redirect. */
  readonly authorize: (url: URL) => Promise<string | undefined>;
  readonly accept?: string;
  /** Asks for gzip on the wire. Never for an archive, which servers label as gzip in error. */
  readonly compress?: boolean;
  readonly maxBytes: number;
  readonly certificateAuthority: string | undefined;
  /** The TLS settings for one address. They are asked for again at each redirect. */
  readonly tlsFor?: (url: URL) => ServerTls | undefined;
  /** Makes the request a POST. A form may hold a login, so it follows no redirect to another origin. */
  readonly form?: URLSearchParams;
  readonly signal: AbortSignal;
}

export interface ServerTls {
  readonly clientCertificate?: { readonly cert: string; readonly key: string } | undefined;
  readonly insecureSkipTlsVerify?: boolean | undefined;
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
const ATTEMPTS = 3;
/** A server that says when to come back is busy and not broken, so it gets more of them. */
const ATTEMPTS_IF_INVITED = 6;
const FIRST_DELAY_MS = 250;
/** For all the pauses of one request, so that time is left to fall back on a cached copy. */
const PATIENCE_MS = 60_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];
/** The alerts of a server that wants a client certificate, or another one. */
const REFUSED_CERTIFICATE = /alert (certificate|bad certificate|unknown ca|handshake failure)/;
/** What OpenSSL makes of an answer in plain HTTP. */
const NO_TLS = /wrong version number|packet length too long/;

/** The server gave no answer, or is overloaded or failing. The chart may well exist. */
export class ServerDownError extends KubewrightError {
  readonly retryAfterMs: number | undefined;

  constructor(url: URL, reason: string, retryAfterMs?: number) {
    super("CHART_DOWNLOAD_FAILED", downloadFailed(url, reason).message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** A request that follows redirects and retries transient failures. */
export async function download(request: Download): Promise<Reply> {
  let { url } = request;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const authorization = await request.authorize(url);
    const reply = await retry(() => getOnce(request, url, authorization), {
      firstDelayMs: FIRST_DELAY_MS,
      signal: request.signal,
      shouldRetry: (error, next) => awaitTurn(error, next, request.signal),
    });
    const { location } = reply.headers;
    if (!REDIRECTS.includes(reply.status) || location === undefined) return reply;
    url = linkFrom(url, location);
    if (request.form && url.origin !== request.url.origin) {
      throw downloadFailed(request.url, "it redirects a login to another host. Tell its owner");
    }
  }
  throw downloadFailed(request.url, `it redirects over ${MAX_REDIRECTS} times. Check the address`);
}

/** Whether to try again. It first waits out as much of a `Retry-After` as `delayMs` does not. */
async function awaitTurn(
  error: Error,
  { attempt, delayMs }: { attempt: number; delayMs: number },
  signal: AbortSignal,
): Promise<boolean> {
  if (!(error instanceof ServerDownError)) return false;
  const { retryAfterMs } = error;
  if (retryAfterMs === undefined) return attempt < ATTEMPTS;
  if (attempt >= ATTEMPTS_IF_INVITED || attempt * retryAfterMs > PATIENCE_MS) return false;
  await sleep(Math.max(0, retryAfterMs - delayMs), signal);
  return true;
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

function statusError({ url, status, headers }: Reply): KubewrightError {
  const retryAfterMs = parseRetryAfter(headers["retry-after"]);
  const when = retryAfterMs === undefined ? "later" : `in ${Math.ceil(retryAfterMs / 1000)} s`;
  const advice = isDenied(status)
    ? `Check the address, and the credentials for ${url.host}`
    : `Check the address, or try again ${when}`;
  const reason = `the server answered HTTP ${status}. ${advice}`;
  const isDown = status >= 500 || TRANSIENT_STATUSES.includes(status);
  return isDown ? new ServerDownError(url, reason, retryAfterMs) : downloadFailed(url, reason);
}

export function isDenied(status: number): boolean {
  return status === 401 || status === 403;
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
  const { get } = await import("./get.js");
  const reply = await get(request, url, authorization).catch((error: unknown) => {
    throw asDownloadError(error, url);
  });
  if (TRANSIENT_STATUSES.includes(reply.status)) throw statusError(reply);
  return reply;
}

/** The transport's errors give advice about a cluster and its kubeconfig, which does not fit here. */
function asDownloadError(error: unknown, url: URL): KubewrightError {
  const failure =
    error instanceof KubewrightError ? error : new ConnectionError(url, "sent", error);
  if (failure.code === "INVALID_KUBECONFIG")
    return failure.amend({ code: "CHART_DOWNLOAD_FAILED" });
  if (!(failure instanceof ConnectionError)) return failure;
  const reason = printable(messageOf(failure.cause).trim()) || "no connection";
  if (REFUSED_CERTIFICATE.test(reason)) {
    const advice = "Give a clientCertificate that it accepts";
    return downloadFailed(url, `the server refused the TLS handshake (${reason}). ${advice}`);
  }
  if (failure.code !== "TLS_FAILED") {
    return new ServerDownError(url, `${reason}. Check the address and the network`);
  }
  if (!NO_TLS.test(reason)) {
    return downloadFailed(url, `${reason}. Check the address, or give its certificateAuthority`);
  }
  const advice = url.pathname.startsWith("/v2/") ? ", or set plainHttp for a registry" : "";
  return downloadFailed(url, `the server does not speak TLS. Check the address${advice}`);
}
