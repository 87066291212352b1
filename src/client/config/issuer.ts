import { KubewrightError, printable } from "../../core/internal.js";
import type { Credentials } from "./connection.js";
import { describePath, hasPem, readIfWritten, readPem, type Section } from "./section.js";

/** Credentials, and the time at which to get new ones. */
export interface IssuedCredentials extends Credentials {
  /** On the clock of `Date.now()`. */
  readonly expiresAt: number;
}

/** Gets credentials afresh. `wasRejected` tells a 401 from the first use or an expiry. */
export type Issuer = (signal: AbortSignal, wasRejected: boolean) => Promise<IssuedCredentials>;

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

/** The kubelet and certificate managers replace these files while we run. */
const REREAD_MS = 60_000;
const FILE_KEYS = ["tokenFile", "client-certificate", "client-key"];

export function hasAuthorization(user: Section): boolean {
  return ["token", "tokenFile", "username", "password"].some((key) => user.has(key));
}

export function hasCertificate(user: Section): boolean {
  return hasPem(user, "client-certificate");
}

/** The token, password and certificate that are written in a user's entry or in its files. */
export function storedIssuer(user: Section): Issuer {
  for (const token of ["token", "tokenFile"]) {
    user.forbidBoth(token, "username");
    user.forbidBoth(token, "password");
  }
  if (hasCertificate(user) && !hasPem(user, "client-key")) {
    throw user.invalid("it has a client certificate but no client key");
  }
  const origin = printable(user.place);
  const tokenFile = user.path("tokenFile");
  const basic = basicAuthorization(user);
  const lifetime = FILE_KEYS.some((key) => user.has(key)) ? REREAD_MS : Infinity;
  let token = user.text("token");

  return async (signal) => {
    if (tokenFile !== undefined) {
      // The last token serves while the file is being replaced.
      token = (await readIfWritten(tokenFile, signal)) ?? token;
      if (token === undefined) {
        throw credentialsFailed(
          `The tokenFile of ${origin} is missing or empty: ${describePath(tokenFile)}. ` +
            "Write a token to it, or correct the path.",
        );
      }
    }
    const cert = await readPem(user, "client-certificate", signal);
    const key = cert && (await readPem(user, "client-key", signal));
    return {
      authorization: token === undefined ? basic : bearer(token, origin),
      clientCertificate: cert && key ? await keyPair(cert, key, origin) : undefined,
      expiresAt: Date.now() + lifetime,
    };
  };
}

function basicAuthorization(user: Section): string | undefined {
  if (!user.has("username") && !user.has("password")) return undefined;
  const pair = `${user.requiredText("username")}:${user.text("password") ?? ""}`;
  return `Basic ${Buffer.from(pair).toString("base64")}`;
}
