import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { backoff, ConnectionError } from "../../../client/internal.js";
import {
  abortError,
  KubewrightError,
  messageOf,
  printable,
  sleep,
} from "../../../core/internal.js";
import { MIB } from "../../../manifest/internal.js";
import { openRequest } from "./route.js";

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
const MAX_ATTEMPTS = 3;
const FIRST_RETRY_MS = 250;
const REDIRECTS = [301, 302, 303, 307, 308];
const PASSING_FAILURES = [408, 429, 500, 502, 503, 504];

/** The server gave no answer, or said that it cannot serve now. That tells nothing of the chart. */
export class ServerDownError extends KubewrightError {
  constructor(url: URL, reason: string) {
    super("CHART_DOWNLOAD_FAILED", downloadFailed(url, reason).message);
  }
}

/** A GET that follows redirects and outlasts a passing failure. */
export async function get(download: Download): Promise<Reply> {
  let { url } = download;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const reply = await withRetries(download, url, await download.authorize(url));
    const { location } = reply.headers;
    if (!REDIRECTS.includes(reply.status) || location === undefined) return reply;
    url = linkFrom(url, location);
  }
  throw downloadFailed(download.url, `it redirects over ${MAX_REDIRECTS} times. Check the address`);
}

/** An address that a server gave. One that drops TLS is refused. */
export function linkFrom(base: URL, link: string): URL {
  const url = URL.canParse(link, base.href) ? new URL(link, base) : undefined;
  if (url && (url.protocol === "https:" || url.protocol === base.protocol)) return url;
  const wanted = base.protocol === "https:" ? "HTTPS" : "HTTP";
  throw downloadFailed(base, `it points to an address that is not ${wanted}. Tell its owner`);
}

/** The body of a reply, or the error that its status stands for. */
export function bodyOf({ url, status, body }: Reply): Buffer {
  if (status === 200) return body;
  const advice =
    status === 401 || status === 403
      ? `Check the chart's address, and its credentials for ${url.host}`
      : "Check the address, or try again later";
  const reason = `the server answered HTTP ${status}. ${advice}`;
  const isDown = status >= 500 || PASSING_FAILURES.includes(status);
  throw isDown ? new ServerDownError(url, reason) : downloadFailed(url, reason);
}

/** Without the login and the query, which may be a signed token. */
export function describeUrl(url: URL): string {
  return printable(`${url.protocol}//${url.host}${url.pathname}`);
}

export function downloadFailed(url: URL, reason: string): KubewrightError {
  const message = `Could not download ${describeUrl(url)}: ${reason}.`;
  return new KubewrightError("CHART_DOWNLOAD_FAILED", message);
}

async function withRetries(download: Download, url: URL, authorization?: string): Promise<Reply> {
  const { signal } = download;
  for (let attempt = 1; ; attempt++) {
    const isLast = attempt === MAX_ATTEMPTS;
    try {
      const reply = await exchange(download, url, authorization);
      if (isLast || !PASSING_FAILURES.includes(reply.status)) return reply;
    } catch (error) {
      if (signal.aborted) throw abortError(signal);
      if (error instanceof KubewrightError && !(error instanceof ConnectionError)) throw error;
      const failure =
        error instanceof ConnectionError ? error : new ConnectionError(url, "sent", error);
      const reason = printable(messageOf(failure.cause).trim()) || "no connection";
      if (failure.code === "TLS_FAILED") {
        const advice = "Give certificateAuthority, or plainHttp for a registry without TLS";
        throw downloadFailed(url, `${reason}. ${advice}`);
      }
      if (isLast) throw new ServerDownError(url, `${reason}. Check the address and the network`);
    }
    await sleep(backoff(attempt, FIRST_RETRY_MS), signal);
  }
}

async function exchange(download: Download, url: URL, authorization?: string): Promise<Reply> {
  const { accept = "*/*", compress, certificateAuthority, signal } = download;
  const outgoing = await openRequest(url, {
    headers: {
      accept,
      "user-agent": "kubewright",
      ...(compress && { "accept-encoding": "gzip" }),
      ...(authorization !== undefined && { authorization }),
    },
    certificateAuthority,
    signal,
  });
  // A failure after the headers is heard through the body.
  outgoing.on("error", () => undefined);
  try {
    const [response] = (await once(outgoing.end(), "response")) as [IncomingMessage];
    const { statusCode: status = 0, headers } = response;
    const body = status === 200 ? await readBody(response, download) : Buffer.alloc(0);
    return { url, status, headers, body };
  } finally {
    outgoing.destroy();
  }
}

async function readBody(response: IncomingMessage, download: Download): Promise<Buffer> {
  const { url, compress, maxBytes } = download;
  const check = (size: number): void => {
    if (!(size > maxBytes)) return;
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      `${describeUrl(url)} is over ${maxBytes / MIB} MiB, which is the limit. Check the address.`,
    );
  };
  check(Number(response.headers["content-length"]));
  const stream: Readable =
    compress && response.headers["content-encoding"] === "gzip"
      ? pipeline(response, createGunzip(), () => undefined)
      : response;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    check((size += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
