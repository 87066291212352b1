import { printable } from "../../../core/internal.js";
import { describePath, readIfWritten } from "../files.js";
import { hasPem, readPem } from "../pem.js";
import type { Section } from "../section.js";
import { bearer, credentialsFailed, type Issuer, keyPair } from "./lease.js";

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
