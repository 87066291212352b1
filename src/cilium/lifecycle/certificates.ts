import { createPrivateKey, X509Certificate } from "node:crypto";
import type { KubeObject } from "../../core/internal.js";
import { textAt } from "../../manifest/internal.js";

/** A certificate is renewed once it has less than this part of a new one's life left. */
const LEAF_MARGIN = 1 / 3;
/** An authority lives longer, and costs more to replace. */
const AUTHORITY_MARGIN = 1 / 10;

/**
 * Whether the certificate and key in the `live` Secret would do as well as those just `issued`:
 * they have the same names and authority, and are not near their end.
 */
export function isReusable(live: KubeObject, issued: KubeObject, now: number): boolean {
  const [old, fresh] = [certificateIn(live, "tls.crt"), certificateIn(issued, "tls.crt")];
  const authority = certificateIn(issued, "ca.crt");
  if (!old || !fresh || !authority) return false;
  return (
    old.subject === fresh.subject &&
    namesOf(old) === namesOf(fresh) &&
    Date.parse(old.validTo) - now > lifeOf(fresh) * LEAF_MARGIN &&
    old.verify(authority.publicKey) &&
    holdsKeyOf(old, live)
  );
}

/** Says when the authority in the Secret ends, if that is near, and whether the chart made it. */
export function endingAuthority(
  secret: KubeObject,
  now: number,
): { readonly endsAt: Date; readonly isGenerated: boolean } | undefined {
  const authority = certificateIn(secret, "ca.crt");
  // The chart refuses one that cannot be read, and says why.
  if (!authority) return undefined;
  const endsAt = new Date(authority.validTo);
  if (endsAt.getTime() - now > lifeOf(authority) * AUTHORITY_MARGIN) return undefined;
  const isGenerated = [authority.subject, authority.issuer].every((n) => n === "CN=Cilium CA");
  return { endsAt, isGenerated };
}

/** Undefined if the Secret has none under this key that can be read. */
export function certificateIn(
  secret: KubeObject | undefined,
  key: string,
): X509Certificate | undefined {
  return parseCertificate(bytesIn(secret, key));
}

export function parseCertificate(pem: string | Buffer): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

function holdsKeyOf(certificate: X509Certificate, secret: KubeObject): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(bytesIn(secret, "tls.key")));
  } catch {
    // What cannot be read is of no use to Cilium either.
    return false;
  }
}

function bytesIn(secret: KubeObject | undefined, key: string): Buffer {
  return Buffer.from(textAt(secret, "data", key) ?? "", "base64");
}

function namesOf({ subjectAltName = "" }: X509Certificate): string {
  return subjectAltName.split(", ").sort().join();
}

function lifeOf({ validFrom, validTo }: X509Certificate): number {
  return Date.parse(validTo) - Date.parse(validFrom);
}
