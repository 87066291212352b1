import { createPrivateKey, X509Certificate } from "node:crypto";
import { textAt } from "../../manifest/read-field.js";
import type { KubeObject } from "../../core/object.js";

/** A certificate is renewed once it has less than this part of a new one's life left. */
const LEAF_MARGIN = 1 / 3;
/** An authority lives longer, and costs more to replace. */
const AUTHORITY_MARGIN = 1 / 10;

/**
 * Whether the certificate and key in the `live` Secret would do as well as those just `issued`:
 * they have the same names and authority, and are not near their end.
 */
export function isReusable(live: KubeObject, issued: KubeObject, now: number): boolean {
  try {
    const [old, fresh] = [certificateIn(live, "tls.crt"), certificateIn(issued, "tls.crt")];
    return (
      old.subject === fresh.subject &&
      namesOf(old) === namesOf(fresh) &&
      Date.parse(old.validTo) - now > lifeOf(fresh) * LEAF_MARGIN &&
      old.verify(certificateIn(issued, "ca.crt").publicKey) &&
      old.checkPrivateKey(createPrivateKey(bytesIn(live, "tls.key")))
    );
  } catch {
    // What cannot be read is of no use to Cilium either.
    return false;
  }
}

/** Says when the authority in the Secret ends, if that is near, and whether the chart made it. */
export function endingAuthority(
  secret: KubeObject,
  now: number,
): { readonly endsAt: Date; readonly isGenerated: boolean } | undefined {
  let authority: X509Certificate;
  try {
    authority = certificateIn(secret, "ca.crt");
  } catch {
    // The chart refuses it, and says why.
    return undefined;
  }
  const endsAt = new Date(authority.validTo);
  if (endsAt.getTime() - now > lifeOf(authority) * AUTHORITY_MARGIN) return undefined;
  const isGenerated = [authority.subject, authority.issuer].every((n) => n === "CN=Cilium CA");
  return { endsAt, isGenerated };
}

function bytesIn(secret: KubeObject, key: string): Buffer {
  return Buffer.from(textAt(secret, "data", key) ?? "", "base64");
}

function certificateIn(secret: KubeObject, key: string): X509Certificate {
  return new X509Certificate(bytesIn(secret, key));
}

function namesOf({ subjectAltName = "" }: X509Certificate): string {
  return subjectAltName.split(", ").sort().join();
}

function lifeOf({ validFrom, validTo }: X509Certificate): number {
  return Date.parse(validTo) - Date.parse(validFrom);
}
