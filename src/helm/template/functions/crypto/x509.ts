import {
  createHash,
  createPublicKey,
  randomBytes,
  sign,
  type KeyObject,
  type X509Certificate,
} from "node:crypto";
import { isIPv4 } from "node:net";
import type { AsnType } from "asn1js";
import { decodeText, toBuffer } from "../../bytes.js";
import { Library, TemplateError } from "../../function.js";

export const asn1Library = new Library(() => import("asn1js"));

export interface CertificateRequest {
  readonly commonName: string;
  readonly addresses: readonly string[];
  readonly dnsNames: readonly string[];
  readonly days: number;
  readonly isAuthority: boolean;
  readonly key: KeyObject;
  /** Absent for a certificate that signs itself. */
  readonly issuer?: { readonly certificate: X509Certificate; readonly key: KeyObject };
}

const OID = {
  commonName: "2.5.4.3",
  subjectKeyId: "2.5.29.14",
  keyUsage: "2.5.29.15",
  alternativeNames: "2.5.29.17",
  basicConstraints: "2.5.29.19",
  authorityKeyId: "2.5.29.35",
  extendedKeyUsage: "2.5.29.37",
  serverAuth: "1.3.6.1.5.5.7.3.1",
  clientAuth: "1.3.6.1.5.5.7.3.2",
};

/** The signature algorithm and hash for each type of key, or each curve. */
const SIGNATURES: Readonly<Record<string, readonly [oid: string, hash: string | null]>> = {
  rsa: ["1.2.840.113549.1.1.11", "sha256"],
  secp224r1: ["1.2.840.10045.4.3.2", "sha256"],
  prime256v1: ["1.2.840.10045.4.3.2", "sha256"],
  secp384r1: ["1.2.840.10045.4.3.3", "sha384"],
  secp521r1: ["1.2.840.10045.4.3.4", "sha512"],
  ed25519: ["1.3.101.112", null],
};

const CONTEXT_CLASS = 3;

function sequence(...value: AsnType[]): AsnType {
  return new (asn1Library.get().Sequence)({ value });
}

function oid(value: string): AsnType {
  return new (asn1Library.get().ObjectIdentifier)({ value });
}

function implicit(tagNumber: number, valueHex: Uint8Array): AsnType {
  return new (asn1Library.get().Primitive)({
    idBlock: { tagClass: CONTEXT_CLASS, tagNumber },
    valueHex,
  });
}

function explicit(tagNumber: number, inner: AsnType): AsnType {
  const idBlock = { tagClass: CONTEXT_CLASS, tagNumber };
  return new (asn1Library.get().Constructed)({ idBlock, value: [inner] });
}

function encode(node: AsnType): Buffer {
  return Buffer.from(node.toBER());
}

function decode(der: Uint8Array): AsnType {
  return asn1Library.get().fromBER(der).result;
}

function childrenOf(node: AsnType | undefined): AsnType[] {
  return node instanceof asn1Library.get().Constructed ? node.valueBlock.value : [];
}

/** The bytes in an octet string or a bit string. */
function contentOf(node: AsnType | undefined): Uint8Array {
  const { OctetString, BitString } = asn1Library.get();
  const hasBytes = node instanceof OctetString || node instanceof BitString;
  return hasBytes ? node.valueBlock.valueHexView : new Uint8Array();
}

function distinguishedName(commonName: string): AsnType {
  if (commonName === "") return sequence();
  const asn1 = asn1Library.get();
  const Text = /^[A-Za-z\d '()+,./:=?-]*$/.test(commonName)
    ? asn1.PrintableString
    : asn1.Utf8String;
  const attribute = sequence(oid(OID.commonName), new Text({ value: decodeText(commonName) }));
  return sequence(new asn1.Set({ value: [attribute] }));
}

function validityTime(milliseconds: number): AsnType {
  const { UTCTime, GeneralizedTime } = asn1Library.get();
  const valueDate = new Date(Math.floor(milliseconds / 1000) * 1000);
  const year = valueDate.getUTCFullYear();
  return new (year >= 1950 && year < 2050 ? UTCTime : GeneralizedTime)({ valueDate });
}

function addressBytes(address: string): Uint8Array {
  if (isIPv4(address)) return Uint8Array.from(address.split("."), Number);
  // URL rewrites the address as hexadecimal groups with at most one gap.
  const [head = [], tail = []] = new URL(`http://[${address}]`).hostname
    .slice(1, -1)
    .split("::")
    .map((half) => half.split(":").map((group) => group.padStart(4, "0")));
  const digits = head.join("").padEnd(32 - 4 * tail.length, "0") + tail.join("");
  return Buffer.from(digits.replace(/^0{20}f{4}/, ""), "hex");
}

/** The issuer's name exactly as its own certificate spells it, and its key identifier. */
function identify(certificate: X509Certificate): { name: AsnType; keyId: Uint8Array } {
  const fields = childrenOf(childrenOf(decode(certificate.raw))[0]);
  const isTagged = (field: AsnType): boolean => field.idBlock.tagClass === CONTEXT_CLASS;
  const [, , , , name = sequence()] = fields.filter((field) => !isTagged(field));
  const extensions = fields.find((field) => isTagged(field) && field.idBlock.tagNumber === 3);
  const wanted = encode(oid(OID.subjectKeyId));
  const found = childrenOf(childrenOf(extensions)[0])
    .map(childrenOf)
    .find(([id]) => id && encode(id).equals(wanted));
  return { name, keyId: contentOf(found && decode(contentOf(found.at(-1)))) };
}

function extensionsFor(
  request: CertificateRequest,
  publicKey: AsnType,
  issuerKeyId?: Uint8Array,
): AsnType {
  const asn1 = asn1Library.get();
  const { isAuthority } = request;
  const flag = (isSet: boolean): AsnType[] => (isSet ? [new asn1.Boolean({ value: true })] : []);
  const extensions: AsnType[] = [];
  const add = (id: string, isCritical: boolean, value: AsnType): void => {
    const wrapped = new asn1.OctetString({ valueHex: encode(value) });
    extensions.push(sequence(oid(id), ...flag(isCritical), wrapped));
  };

  // Digital signature and key encipherment, and for an authority certificate signing.
  const [usage, unusedBits] = isAuthority ? [0b1010_0100, 2] : [0b1010_0000, 5];
  add(OID.keyUsage, true, new asn1.BitString({ valueHex: Uint8Array.of(usage), unusedBits }));
  add(OID.extendedKeyUsage, false, sequence(oid(OID.serverAuth), oid(OID.clientAuth)));
  add(OID.basicConstraints, true, sequence(...flag(isAuthority)));
  if (isAuthority) {
    const digest = createHash("sha256")
      .update(contentOf(childrenOf(publicKey)[1]))
      .digest();
    add(OID.subjectKeyId, false, new asn1.OctetString({ valueHex: digest.subarray(0, 20) }));
  }
  if (issuerKeyId?.length) add(OID.authorityKeyId, false, sequence(implicit(0, issuerKeyId)));
  const names = [
    ...request.dnsNames.map((name) => implicit(2, toBuffer(name))),
    ...request.addresses.map((address) => implicit(7, addressBytes(address))),
  ];
  if (names.length > 0) add(OID.alternativeNames, request.commonName === "", sequence(...names));
  return sequence(...extensions);
}

function signatureFor(key: KeyObject): readonly [oid: string, hash: string | null] {
  const signature = SIGNATURES[key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? ""];
  if (!signature) throw new TemplateError("a certificate needs an RSA, ECDSA or Ed25519 key");
  return signature;
}

function signWith(key: KeyObject, hash: string | null, data: Buffer): Buffer {
  try {
    return sign(hash, data, key);
  } catch {
    throw new TemplateError("the key is too short to sign with, or is damaged");
  }
}

/** A certificate in PEM form with the fields and extensions that Helm gives one. */
export function issueCertificate(request: CertificateRequest): string {
  const asn1 = asn1Library.get();
  signatureFor(request.key);
  const signer = request.issuer?.key ?? request.key;
  const [algorithmId, hash] = signatureFor(signer);
  const parameters = signer.asymmetricKeyType === "rsa" ? [new asn1.Null()] : [];
  const algorithm = sequence(oid(algorithmId), ...parameters);

  const subject = distinguishedName(request.commonName);
  const issuer = request.issuer && identify(request.issuer.certificate);
  const issuerName = issuer?.name ?? subject;
  const issuerKeyId = encode(issuerName).equals(encode(subject)) ? undefined : issuer?.keyId;
  const publicKey = decode(createPublicKey(request.key).export({ type: "spki", format: "der" }));
  const now = Date.now();
  // Helm counts the lifetime in 64 bits of nanoseconds, so one of over 292 years wraps.
  const lifetime = Number(
    BigInt.asIntN(64, BigInt(request.days) * 86_400_000_000_000n) / 1_000_000n,
  );

  const body = sequence(
    explicit(0, new asn1.Integer({ value: 2 })),
    asn1.Integer.fromBigInt(BigInt(`0x${randomBytes(16).toString("hex")}`)),
    algorithm,
    issuerName,
    sequence(validityTime(now), validityTime(now + lifetime)),
    subject,
    publicKey,
    explicit(3, extensionsFor(request, publicKey, issuerKeyId)),
  );
  const signature = new asn1.BitString({ valueHex: signWith(signer, hash, encode(body)) });
  return toPem("CERTIFICATE", sequence(body, algorithm, signature));
}

function toPem(label: string, node: AsnType): string {
  const lines = encode(node)
    .toString("base64")
    .replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

/** Each type of key in its traditional form, as Helm writes it. */
export function keyToPem(key: KeyObject): string {
  const kind = key.asymmetricKeyType;
  if (kind !== "dsa") {
    const type = kind === "rsa" ? "pkcs1" : kind === "ec" ? "sec1" : "pkcs8";
    return key.export({ type, format: "pem" }).toString();
  }
  // Node cannot write that form for DSA, so it is put together from the two that it can.
  const [, algorithm, secret] = childrenOf(decode(key.export({ type: "pkcs8", format: "der" })));
  const [, shared] = childrenOf(
    decode(createPublicKey(key).export({ type: "spki", format: "der" })),
  );
  const numbers = [shared, secret].map((wrapped) => decode(contentOf(wrapped)));
  const version = new (asn1Library.get().Integer)({ value: 0 });
  const parameters = childrenOf(childrenOf(algorithm)[1]);
  return toPem("DSA PRIVATE KEY", sequence(version, ...parameters, ...numbers));
}
