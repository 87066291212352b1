import { createHash, randomBytes, scrypt } from "node:crypto";

/** 16 MB and some 50 ms for each guess. They are part of the format, so a plan cannot lower them. */
const SCRYPT_COST = { N: 2 ** 14, r: 8, p: 1 };
const HASH_BYTES = 32;
const SALT_BYTES = 16;
const MAX_BATCHES = 32;
const CHUNK_LENGTH = 16_384;

/** The same for equal data, whatever the order of its keys. It is fast, so it hides nothing. */
export function fastDigest(data: unknown): string {
  const hash = createHash("sha256");
  // One text for a large plan would be built from a million pieces, all alive until its end.
  let pending = "";
  writeCanonical(data, (text) => {
    pending += text;
    if (pending.length < CHUNK_LENGTH) return;
    hash.update(pending);
    pending = "";
  });
  return hash.update(pending).digest("hex");
}

/** Hashes what may hold secrets, so slowly that guessing does not pay, and off the main thread. */
export class SlowHasher {
  readonly salt: string;
  readonly #hashes = new Map<string, Promise<string>>();

  constructor(salt: string = randomBytes(SALT_BYTES).toString("base64")) {
    this.salt = salt;
  }

  hash(data: unknown): Promise<string> {
    const digest = fastDigest(data);
    const hash = this.#hashes.get(digest) ?? this.#stretch(digest);
    this.#hashes.set(digest, hash);
    return hash;
  }

  #stretch(digest: string): Promise<string> {
    return new Promise((resolve, reject) => {
      scrypt(digest, this.salt, HASH_BYTES, SCRYPT_COST, (error, key) => {
        if (error) reject(error);
        else resolve(key.toString("base64"));
      });
    });
  }
}

/** One batch for each item, up to a number that bounds the time that their slow hashes take. */
export function inBatches<T>(items: readonly T[]): T[][] {
  const size = Math.ceil(items.length / MAX_BATCHES);
  const length = size === 0 ? 0 : Math.ceil(items.length / size);
  return Array.from({ length }, (_, i) => items.slice(i * size, (i + 1) * size));
}

/**
 * Text that only equal data shares. A string follows its length, which is quicker than escaping it.
 * Saved plans depend on this form, so it must not change.
 */
function writeCanonical(data: unknown, write: (text: string) => void): void {
  if (typeof data === "string") write(`${data.length}"${data}`);
  else if (typeof data === "bigint") write(String(data));
  else if (data === undefined || data === null) write("null");
  else if (typeof data !== "object") write(JSON.stringify(data));
  else if (Buffer.isBuffer(data)) writeCanonical(data.toString("base64"), write);
  else if (data instanceof Map) writeCanonical(Object.fromEntries(data), write);
  else if (Array.isArray(data)) {
    write("[");
    for (const item of data) {
      writeCanonical(item, write);
      write(",");
    }
    write("]");
  } else {
    write("{");
    for (const key of Object.keys(data).sort()) {
      const value = (data as Record<string, unknown>)[key];
      if (value === undefined) continue;
      write(`${key.length}"${key}`);
      writeCanonical(value, write);
      write(",");
    }
    write("}");
  }
}
