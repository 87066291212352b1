import { createHash, randomBytes, scrypt } from "node:crypto";

/** 16 MB and some 50 ms for each guess. They are part of the format, so a plan cannot lower them. */
const SCRYPT_COST = { N: 2 ** 14, r: 8, p: 1 };
const HASH_BYTES = 32;
const SALT_BYTES = 16;
const MAX_BATCHES = 32;

/** The same for equal data, whatever the order of its keys. It is fast, so it hides nothing. */
export function fastDigest(data: unknown): string {
  return createHash("sha256").update(canonical(data)).digest("hex");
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
function canonical(data: unknown): string {
  if (typeof data === "string") return `${data.length}"${data}`;
  if (typeof data === "bigint") return String(data);
  if (data === undefined || data === null) return "null";
  if (typeof data !== "object") return JSON.stringify(data);
  if (Buffer.isBuffer(data)) return canonical(data.toString("base64"));
  if (data instanceof Map) return canonical(Object.fromEntries(data));
  let text = "";
  if (Array.isArray(data)) {
    for (const item of data) text += `${canonical(item)},`;
    return `[${text}]`;
  }
  for (const key of Object.keys(data).sort()) {
    const value = (data as Record<string, unknown>)[key];
    if (value !== undefined) text += `${key.length}"${key}${canonical(value)},`;
  }
  return `{${text}}`;
}
