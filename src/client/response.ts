import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { giveWay, printable } from "../core/internal.js";
import { parseJson, redactor } from "../manifest/internal.js";
import { type ApiError, toApiError } from "./api-error.js";
import type { ApiRequest } from "./request.js";
import type { Exchange } from "./transport/exchange.js";

const LARGE_BODY_BYTES = 64 * 1024;

/** The whole body as JSON, or else as text. A damaged one reads as empty. */
export async function readBody(exchange: Exchange): Promise<unknown> {
  let bytes = await exchange.body();
  if (exchange.headers["content-encoding"] === "gzip") {
    bytes = await promisify(gunzip)(bytes).catch(() => Buffer.alloc(0));
  }
  // Many large answers may arrive in one turn. A small one must not queue behind computations.
  if (bytes.length > LARGE_BODY_BYTES) await giveWay();
  return jsonOrText(bytes.toString());
}

export function jsonOrText(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** The body is not quoted, since it may be part of a Secret. */
export function unexpectedAnswer(request: ApiRequest): ApiError {
  return toApiError({ status: 200, body: "the answer is not one of the Kubernetes API" }, request);
}

/** The texts of a Warning header: `299 - "one", 299 - "two"`. */
export function readWarnings(header: string, request: ApiRequest): string[] {
  const redact = redactor(request.secrets?.() ?? []);
  // Node reads each byte of a header as one character.
  const text = Buffer.from(header, "latin1").toString();
  return [...text.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)].map(([, quoted = ""]) =>
    printable(redact(quoted.replace(/\\(.)/g, "$1"))),
  );
}
