import {
  createHash,
  createPublicKey,
  randomBytes,
  sign,
  type KeyObject,
  type X509Certificate,
} from "node:crypto";
import { isIPv4 } from "node:net";
import { der } from "../../../../core/internal.js";
import { decodeText, toBuffer } from "../../bytes.js";
import { TemplateError } from "../../function.js";

const { childrenOf, contentOf, element, oid, sequence, TAG, time } = der;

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

const TRUE = element(TAG.boolean, Uint8Array.of(0xff));

function distinguishedName(commonName: string): Buffer {
  if (commonName === "") return sequence();
  const tag = /^[A-Za-z\d '()+,./:=?-]*$/.test(commonName) ? TAG.printableString : TAG.utf8String;
  const text = element(tag, Buffer.from(decodeText(commonName)));
  return sequence(element(TAG.set, sequence(oid(OID.commonName), text)));
}

/** Positive, and with no byte to spare. */
function serialNumber(): Buffer {
  return element(TAG.integer, Uint8Array.of(1), randomBytes(16));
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
function identify(certificate: X509Certificate): { name: Buffer; keyId: Buffer } {
  const fields = childrenOf(childrenOf(certificate.raw)[0]);
  const [, , , , name = sequence()] = fields.filter(([tag]) => tag !== TAG.explicit);
  const extensions = fields.find(([tag]) => tag === TAG.explicit + 3);
  const wanted = oid(OID.subjectKeyId);
  const found = childrenOf(childrenOf(extensions)[0])
    .map(childrenOf)
    .find(([id]) => id?.equals(wanted));
  return { name, keyId: contentOf(contentOf(found?.at(-1))) };
}

/** The bytes of the key itself, after the bit string's count of unused bits. */
function keyBytes(publicKey: Buffer): Buffer {
  return contentOf(childrenOf(publicKey)[1]).subarray(1);
}

function extensionsFor(
  request: CertificateRequest,
  publicKey: Buffer,
  issuerKeyId?: Buffer,
): Buffer {
  const { isAuthority } = request;
  const flag = (isSet: boolean): Buffer[] => (isSet ? [TRUE] : []);
  const extensions: Buffer[] = [];
  const add = (id: string, isCritical: boolean, value: Buffer): void => {
    extensions.push(sequence(oid(id), ...flag(isCritical), element(TAG.octetString, value)));
  };

  // Digital signature and key encipherment, and for an authority certificate signing.
  const [usage, unusedBits] = isAuthority ? [0b1010_0100, 2] : [0b1010_0000, 5];
  add(OID.keyUsage, true, element(TAG.bitString, Uint8Array.of(unusedBits, usage)));
  add(OID.extendedKeyUsage, false, sequence(oid(OID.serverAuth), oid(OID.clientAuth)));
  add(OID.basicConstraints, true, sequence(...flag(isAuthority)));
  if (isAuthority) {
    const digest = createHash("sha256").update(keyBytes(publicKey)).digest();
    add(OID.subjectKeyId, false, element(TAG.octetString, digest.subarray(0, 20)));
  }
  if (issuerKeyId?.length)
    add(OID.authorityKeyId, false, sequence(element(TAG.implicit, issuerKeyId)));
  const names = [
    ...request.dnsNames.map((name) => element(TAG.implicit + 2, toBuffer(name))),
    ...request.addresses.map((address) => element(TAG.implicit + 7, addressBytes(address))),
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
  signatureFor(request.key);
  const signer = request.issuer?.key ?? request.key;
  const [algorithmId, hash] = signatureFor(signer);
  const parameters = signer.asymmetricKeyType === "rsa" ? [element(TAG.null)] : [];
  const algorithm = sequence(oid(algorithmId), ...parameters);

  const subject = distinguishedName(request.commonName);
  const issuer = request.issuer && identify(request.issuer.certificate);
  const issuerName = issuer?.name ?? subject;
  const issuerKeyId = issuerName.equals(subject) ? undefined : issuer?.keyId;
  const publicKey = publicKeyOf(request.key);
  const now = Date.now();
  // Helm counts the lifetime in 64 bits of nanoseconds, so one of over 292 years wraps.
  const lifetime = Number(
    BigInt.asIntN(64, BigInt(request.days) * 86_400_000_000_000n) / 1_000_000n,
  );

  const body = sequence(
    element(TAG.explicit, element(TAG.integer, Uint8Array.of(2))),
    serialNumber(),
    algorithm,
    issuerName,
    sequence(time(now), time(now + lifetime)),
    subject,
    publicKey,
    element(TAG.explicit + 3, extensionsFor(request, publicKey, issuerKeyId)),
  );
  const signature = element(TAG.bitString, Uint8Array.of(0), signWith(signer, hash, body));
  return toPem("CERTIFICATE", sequence(body, algorithm, signature));
}

function publicKeyOf(key: KeyObject): Buffer {
  return createPublicKey(key).export({ type: "spki", format: "der" });
}

function toPem(label: string, bytes: Buffer): string {
  const lines = bytes.toString("base64").replace(/.{1,64}/g, "$&\n");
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
  const [, algorithm, secret] = childrenOf(key.export({ type: "pkcs8", format: "der" }));
  const numbers = [keyBytes(publicKeyOf(key)), contentOf(secret)];
  const version = element(TAG.integer, Uint8Array.of(0));
  const parameters = childrenOf(childrenOf(algorithm)[1]);
  return toPem("DSA PRIVATE KEY", sequence(version, ...parameters, ...numbers));
}
