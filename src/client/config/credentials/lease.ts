import { KubewrightError } from "../../../core/internal.js";
import type { Credentials } from "../connection.js";

/** Credentials, and the time at which to get new ones. */
export interface Lease extends Credentials {
  /** On the clock of `Date.now()`. */
  readonly expiresAt: number;
}

/** Gets credentials afresh. `wasRejected` tells a 401 from the first use or an expiry. */
export type Issuer = (signal: AbortSignal, wasRejected: boolean) => Promise<Lease>;

export function credentialsFailed(message: string, cause?: unknown): KubewrightError {
  return new KubewrightError("CREDENTIALS_FAILED", message, { cause });
}

/** The Authorization header for a token, which often ends in the newline of its file. */
export function bearer(token: string, origin: string): string {
  const trimmed = token.trim();
  if (/^[\x20-\x7e]+$/.test(trimmed)) return `Bearer ${trimmed}`;
  throw credentialsFailed(`The token from ${origin} must be one line of ASCII text.`);
}

/** Finds a bad pair here, where its origin is known, and not as a TLS error of every request. */
export async function keyPair(
  cert: string,
  key: string,
  origin: string,
): Promise<Credentials["clientCertificate"]> {
  const { createPrivateKey, X509Certificate } = await import("node:crypto");
  let matches: boolean;
  try {
    // The empty passphrase stops OpenSSL from asking the terminal for one.
    matches = new X509Certificate(cert).checkPrivateKey(createPrivateKey({ key, passphrase: "" }));
  } catch {
    throw credentialsFailed(
      `The client certificate and key from ${origin} must be unencrypted PEM.`,
    );
  }
  if (matches) return { cert, key };
  throw credentialsFailed(`The client key from ${origin} does not belong to its certificate.`);
}
