import { createHash } from "node:crypto";
import { replaceEach, toBuffer } from "../bytes.js";
import { func, type FunctionTable, type TemplateFunction } from "../function.js";
import { checkBytes } from "../limits.js";

function withoutBreaks(text: string): string {
  return replaceEach(text, /[\r\n]/g, () => "");
}

/** The bytes, or where Go's strict decoder stops. It skips line breaks and nothing else. */
export function decodeBase64(text: string): Buffer | { faultAt: number } {
  const found = text.search(/[^A-Za-z\d+/\r\n]/);
  const end = found === -1 ? text.length : found;
  const loose = withoutBreaks(text.slice(0, end)).length % 4;
  const skipBreaks = (from: number): number => from + text.slice(from).search(/[^\r\n]|$/);
  if (end === text.length)
    return loose === 0 ? Buffer.from(text, "base64") : { faultAt: end - loose };
  if (text[end] !== "=" || loose < 2) return { faultAt: end };
  let next = skipBreaks(end + 1);
  if (loose === 2) {
    if (text[next] !== "=") return { faultAt: next === text.length ? next : next - 1 };
    next = skipBreaks(next + 1);
  }
  return next === text.length ? Buffer.from(text, "base64") : { faultAt: next };
}

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

/** Cuts a stream of `from`-bit numbers into `to`-bit ones. Bits left over are dropped. */
function regroup(numbers: Uint8Array, from: number, to: number): Buffer {
  const result = Buffer.alloc(Math.floor((numbers.length * from) / to));
  let pending = 0;
  let bits = 0;
  let at = 0;
  for (const number of numbers) {
    pending = (pending << from) | number;
    for (bits += from; bits >= to; bits -= to) result[at++] = (pending >> (bits - to)) % 2 ** to;
    pending &= 0xff;
  }
  return result;
}

function encodeBase32(bytes: string): string {
  const length = Math.ceil((bytes.length * 8) / 5);
  checkBytes(length);
  const digits = regroup(toBuffer(`${bytes}\0`), 8, 5).subarray(0, length);
  for (const [at, digit] of digits.entries()) digits[at] = BASE32.charCodeAt(digit);
  return digits.toString("latin1").padEnd(Math.ceil(length / 8) * 8, "=");
}

function decodeBase32(lines: string): Buffer | { faultAt: number } {
  const text = withoutBreaks(lines);
  const end = text.search(/[^A-Z2-7]|$/);
  const loose = end % 8;
  if (end < text.length) {
    const padding = text.slice(end, end + 8 - loose);
    if (text[end] !== "=" || loose < 2 || text.length - end > 8) return { faultAt: end };
    if (padding.length < 8 - loose) return { faultAt: text.length };
    if (/[^=]/.test(padding)) return { faultAt: end + padding.search(/[^=]/) - 1 };
    if (loose === 3 || loose === 6) return { faultAt: end };
  } else if (loose > 0) return { faultAt: end - loose };
  const digits = toBuffer(text.slice(0, end)).map((code) =>
    BASE32.indexOf(String.fromCharCode(code)),
  );
  return regroup(digits, 5, 8);
}

/** Bad input does not fail the render: the error's text is the result. */
function bytesOrMessage(name: string, decoded: Buffer | { faultAt: number }): string {
  return "faultAt" in decoded
    ? `illegal ${name} data at input byte ${decoded.faultAt}`
    : decoded.toString("latin1");
}

function digest(algorithm: string): TemplateFunction {
  return func(["string"], (bytes) => createHash(algorithm).update(bytes, "latin1").digest("hex"));
}

const ADLER_MODULUS = 65_521;

function adler32(bytes: string): string {
  let low = 1;
  let high = 0;
  for (const byte of toBuffer(bytes)) {
    low = (low + byte) % ADLER_MODULUS;
    high = (high + low) % ADLER_MODULUS;
  }
  return String(high * 2 ** 16 + low);
}

export const encodingFunctions: FunctionTable = {
  b64enc: func(["string"], (bytes) => {
    checkBytes((bytes.length * 4) / 3);
    return toBuffer(bytes).toString("base64");
  }),
  b64dec: func(["string"], (text) => bytesOrMessage("base64", decodeBase64(text))),
  b32enc: func(["string"], (bytes, budget) => {
    budget.spend(bytes.length);
    return encodeBase32(bytes);
  }),
  b32dec: func(["string"], (text, budget) => {
    budget.spend(text.length);
    return bytesOrMessage("base32", decodeBase32(text));
  }),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  adler32sum: func(["string"], adler32),
};
