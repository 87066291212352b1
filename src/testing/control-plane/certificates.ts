import {
  createPublicKey,
  generateKeyPairSync,
  randomBytes,
  sign,
  X509Certificate,
} from "node:crypto";
import { isIPv4 } from "node:net";
import { der } from "../../core/internal.js";

const { element, oid, sequence, TAG, time } = der;

/** PEM text, under the names that `https.createServer` takes. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateAuthority extends KeyPair {
  /** Its certificate in base64, for `caBundle` and `certificate-authority-data`. */
  readonly base64: string;
  /** A serving certificate for these names and IPv4 addresses; by default, for loopback. */
  issueServer(hosts?: readonly string[]): KeyPair;
  issueClient(user: string, groups?: readonly string[]): KeyPair;
}

const OID = {
  commonName: "2.5.4.3",
  organization: "2.5.4.10",
  keyUsage: "2.5.29.15",
  alternativeNames: "2.5.29.17",
  basicConstraints: "2.5.29.19",
  extendedKeyUsage: "2.5.29.37",
  serverAuth: "1.3.6.1.5.5.7.3.1",
  clientAuth: "1.3.6.1.5.5.7.3.2",
  ecdsaWithSha256: "1.2.840.10045.4.3.2",
};
const MINUTE_MS = 60_000;
const YEAR_MS = 365 * 24 * 60 * MINUTE_MS;

/** An elliptic-curve key takes a millisecond to make; an RSA key takes hundreds. */
export function generateKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}

export function createCertificateAuthority(name = "test-ca"): CertificateAuthority {
  const key = generateKey();
  const self = { name: distinguishedName(name), key };
  // Two unused bits, after the bit for signing certificates.
  const signsCertificates = element(TAG.bitString, Uint8Array.of(2, 0b100));
  const cert = certify(self, self, [
    extension(OID.basicConstraints, sequence(element(TAG.boolean, Uint8Array.of(0xff)))),
    extension(OID.keyUsage, signsCertificates),
  ]);
  return openCertificateAuthority({ cert, key });
}

/** Takes up an authority that `createCertificateAuthority` made. */
export function openCertificateAuthority({ cert, key }: KeyPair): CertificateAuthority {
  const { subject } = new X509Certificate(cert).toLegacyObject();
  const issuer = { name: distinguishedName(String(subject.CN)), key };
  function issue(name: Buffer, purpose: string, ...extensions: Buffer[]): KeyPair {
    const holder = { name, key: generateKey() };
    const usage = extension(OID.extendedKeyUsage, sequence(oid(purpose)));
    return { cert: certify(holder, issuer, [usage, ...extensions]), key: holder.key };
  }
  return {
    cert,
    key,
    base64: Buffer.from(cert).toString("base64"),
    issueServer(hosts = ["127.0.0.1", "localhost"]) {
      const names = extension(OID.alternativeNames, sequence(...hosts.map(alternativeName)));
      return issue(distinguishedName("server"), OID.serverAuth, names);
    },
    issueClient: (user, groups) => issue(distinguishedName(user, groups), OID.clientAuth),
  };
}

function distinguishedName(commonName: string, organizations: readonly string[] = []): Buffer {
  const part = (type: string, value: string): Buffer =>
    element(TAG.set, sequence(oid(type), element(TAG.utf8String, Buffer.from(value))));
  const groups = organizations.map((organization) => part(OID.organization, organization));
  return sequence(...groups, part(OID.commonName, commonName));
}

function alternativeName(host: string): Buffer {
  return isIPv4(host)
    ? element(TAG.implicit + 7, Uint8Array.from(host.split("."), Number))
    : element(TAG.implicit + 2, Buffer.from(host));
}

function extension(id: string, value: Buffer): Buffer {
  return sequence(oid(id), element(TAG.octetString, value));
}

interface Party {
  readonly name: Buffer;
  readonly key: string;
}

function certify(holder: Party, issuer: Party, extensions: Buffer[]): string {
  const algorithm = sequence(oid(OID.ecdsaWithSha256));
  const now = Date.now();
  const body = sequence(
    element(TAG.explicit, element(TAG.integer, Uint8Array.of(2))),
    // A leading 1 keeps the serial number positive.
    element(TAG.integer, Uint8Array.of(1), randomBytes(8)),
    algorithm,
    issuer.name,
    sequence(time(now - MINUTE_MS), time(now + YEAR_MS)),
    holder.name,
    createPublicKey(holder.key).export({ type: "spki", format: "der" }),
    element(TAG.explicit + 3, sequence(...extensions)),
  );
  const signature = element(TAG.bitString, Uint8Array.of(0), sign("sha256", body, issuer.key));
  return new X509Certificate(sequence(body, algorithm, signature)).toString();
}
