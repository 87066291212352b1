import { createHash, randomBytes, scrypt } from "node:crypto";
import { promisify } from "node:util";
import { stringifyJson } from "../../manifest/internal.js";

const SCHEME = "scrypt-1";

/**
 * The digest of what a resource's files hold. That may be decrypted, and who can open the state
 * need not have the key to the files. So the digest is salted, and slow to test guesses against.
 */
export async function digestOf(
  content: unknown,
  salt = randomBytes(16).toString("hex"),
): Promise<string | undefined> {
  if (content === undefined) return undefined;
  const hash = (await promisify(scrypt)(sha256(content), salt, 32)) as Buffer;
  return `${SCHEME}:${salt}:${hash.toString("hex")}`;
}

/** A stored digest with no scheme is a bare SHA-256. */
export async function matchesDigest(content: unknown, stored: unknown): Promise<boolean> {
  if (content === undefined || typeof stored !== "string") return content === stored;
  const [scheme, salt] = stored.split(":");
  return stored === (scheme === SCHEME ? await digestOf(content, salt) : sha256(content));
}

function sha256(content: unknown): string {
  return createHash("sha256").update(stringifyJson(content)).digest("hex");
}
