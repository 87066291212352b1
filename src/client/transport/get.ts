// The part of a download that needs node:http. It loads on first use.
import { rootCertificates } from "node:tls";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { KubewrightError, onAbort, withDeadline } from "../../core/internal.js";
import { MIB } from "../../manifest/internal.js";
import { chooseProxy, loginHeader } from "../config/proxy.js";
import { dial } from "./dial.js";
import { describeUrl, type Download, type Reply } from "./download.js";
import { Exchange } from "./exchange.js";
import { Http1Channel } from "./http1-channel.js";

const SILENCE_MS = 30_000;

/** One request, with no retry or redirect. */
export function get(request: Download, url: URL, authorization?: string): Promise<Reply> {
  const headers = {
    accept: request.accept ?? "*/*",
    "user-agent": "kubewright",
    ...(request.compress && { "accept-encoding": "gzip" }),
    ...(request.form && { "content-type": "application/x-www-form-urlencoded" }),
    ...(authorization !== undefined && { authorization }),
  };
  // The end of this scope closes the connection, even if the body is unread.
  return withDeadline({ signal: request.signal, timeoutMs: Infinity }, async (signal) => {
    const exchange = await send(url, headers, { ...request, signal });
    await exchange.head();
    const body = exchange.status === 200 ? await readBody(exchange, request) : Buffer.alloc(0);
    return { url, status: exchange.status, headers: exchange.headers, body };
  });
}

/** Sends a request on a connection of its own, through the proxy that the environment names. */
async function send(
  url: URL,
  headers: Readonly<Record<string, string>>,
  { certificateAuthority: ca, tlsFor, form, signal }: Download,
): Promise<Exchange> {
  const { clientCertificate, insecureSkipTlsVerify = false } = tlsFor?.(url) ?? {};
  const proxy = chooseProxy(url, undefined, process.env);
  // Many proxies tunnel only to port 443, so they are asked to forward plain HTTP instead.
  const forwarder =
    url.protocol === "http:" && proxy?.protocol.startsWith("http") ? proxy : undefined;
  const connection = {
    proxy: forwarder ? undefined : proxy,
    certificateAuthority: ca && [...rootCertificates, ca].join("\n"),
    insecureSkipTlsVerify,
  };
  const socket = await dial(
    {
      server: forwarder ?? url,
      connection,
      clientCertificate,
      connectTimeoutMs: SILENCE_MS,
      http1Only: true,
    },
    signal,
  );
  onAbort(signal, () => socket.destroy());
  signal.throwIfAborted();
  const request = {
    method: form ? "POST" : "GET",
    body: form?.toString(),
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
