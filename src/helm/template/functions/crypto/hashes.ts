import { createHash } from "node:crypto";
import { toBuffer } from "../../bytes.js";
import { func, type FunctionTable, type TemplateFunction } from "../../function.js";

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

export const hashFunctions: FunctionTable = {
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
  adler32sum: func(["string"], adler32),
};
