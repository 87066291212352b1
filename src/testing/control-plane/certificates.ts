import {
  createPublicKey,
  generateKeyPairSync,
  randomBytes,
  sign,
  X509Certificate,
} from "node:crypto";
import { isIPv4 } from "node:net";
import * as asn1 from "asn1js";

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
const CONTEXT_CLASS = 3;
const MINUTE_MS = 60_000;
const YEAR_MS = 365 * 24 * 60 * MINUTE_MS;

type Node = asn1.AsnType;

const sequence = (...value: Node[]): Node => new asn1.Sequence({ value });
const oid = (value: string): Node => new asn1.ObjectIdentifier({ value });
const tag = (tagNumber: number): { tagClass: number; tagNumber: number } => ({
  tagClass: CONTEXT_CLASS,
  tagNumber,
});

/** An elliptic-curve key takes a millisecond to make; an RSA key takes hundreds. */
export function generateKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}

export function createCertificateAuthority(name = "test-ca"): CertificateAuthority {
  const key = generateKey();
  const self = { name: distinguishedName(name), key };
  const signsCertificates = new asn1.BitString({ valueHex: Uint8Array.of(0b100), unusedBits: 2 });
  const cert = certify(self, self, [
    extension(OID.basicConstraints, sequence(new asn1.Boolean({ value: true }))),
    extension(OID.keyUsage, signsCertificates),
  ]);
  return openCertificateAuthority({ cert, key });
}

/** Takes up an authority that `createCertificateAuthority` made. */
export function openCertificateAuthority({ cert, key }: KeyPair): CertificateAuthority {
  const { subject } = new X509Certificate(cert).toLegacyObject();
  const issuer = { name: distinguishedName(String(subject.CN)), key };
  function issue(name: Node, purpose: string, ...extensions: Node[]): KeyPair {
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

function distinguishedName(commonName: string, organizations: readonly string[] = []): Node {
  const part = (type: string, value: string): Node =>
    new asn1.Set({ value: [sequence(oid(type), new asn1.Utf8String({ value }))] });
  const groups = organizations.map((organization) => part(OID.organization, organization));
  return sequence(...groups, part(OID.commonName, commonName));
}

function alternativeName(host: string): Node {
  return isIPv4(host)
    ? new asn1.Primitive({ idBlock: tag(7), valueHex: Uint8Array.from(host.split("."), Number) })
    : new asn1.Primitive({ idBlock: tag(2), valueHex: Buffer.from(host) });
}

function extension(id: string, value: Node): Node {
  return sequence(oid(id), new asn1.OctetString({ valueHex: value.toBER() }));
}

interface Party {
  readonly name: Node;
  readonly key: string;
}

function certify(holder: Party, issuer: Party, extensions: Node[]): string {
  const algorithm = sequence(oid(OID.ecdsaWithSha256));
  const fromNow = (ms: number): Node => new asn1.UTCTime({ valueDate: new Date(Date.now() + ms) });
  const publicKey = createPublicKey(holder.key).export({ type: "spki", format: "der" });
  const body = sequence(
    new asn1.Constructed({ idBlock: tag(0), value: [new asn1.Integer({ value: 2 })] }),
    asn1.Integer.fromBigInt(BigInt(`0x1${randomBytes(8).toString("hex")}`)),
    algorithm,
    issuer.name,
    sequence(fromNow(-MINUTE_MS), fromNow(YEAR_MS)),
    holder.name,
    asn1.fromBER(publicKey).result,
    new asn1.Constructed({ idBlock: tag(3), value: [sequence(...extensions)] }),
  );
  const valueHex = sign("sha256", Buffer.from(body.toBER()), issuer.key);
  const certificate = sequence(body, algorithm, new asn1.BitString({ valueHex }));
  return new X509Certificate(Buffer.from(certificate.toBER())).toString();
}
