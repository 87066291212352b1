import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { isAscii } from "../../bytes.js";
import { func, TemplateError, type FunctionTable } from "../../function.js";
import { LimitError, type Budget } from "../../limits.js";
import { Struct, typeOf, type List, type Value } from "../../value.js";
import { decodeBase64 } from "../encodings.js";
import { generateKey, type KeySupply, readKey, RsaSupply } from "./keys.js";
import { issueCertificate, keyToPem, type CertificateRequest } from "./x509.js";

const MOST_NAMES = 10_000;

/** A certificate and its key, both in PEM form. */
class Pair extends Struct {
  constructor(
    readonly certificate: string,
    readonly key: string,
  ) {
    super({ name: "sprig.certificate" }, new Map(Object.entries({ Cert: certificate, Key: key })));
  }
}

function readCertificate(pem: string): X509Certificate {
  try {
    return new X509Certificate(pem);
  } catch {
    throw new TemplateError("error parsing certificate: expected one in PEM form");
  }
}

function readIssuer(authority: Value, budget: Budget): CertificateRequest["issuer"] {
  if (!(authority instanceof Pair)) {
    throw new TemplateError(
      `expected the result of genCA or buildCustomCert, but got ${typeOf(authority)}`,
    );
  }
  const certificate = readCertificate(authority.certificate);
  const key = readKey(authority.key, budget);
  if (!certificate.checkPrivateKey(key)) {
    throw new TemplateError("the authority's key does not belong to its certificate");
  }
  return { certificate, key };
}

function readNames(list: List, what: string, isValid: (name: string) => boolean): string[] {
  if (list.length > MOST_NAMES) throw new LimitError(`a certificate has over ${MOST_NAMES} names`);
  return list.map((name, index) => {
    if (typeof name === "string" && isValid(name)) return name;
    throw new TemplateError(`item ${index + 1} of the list is not ${what}`);
  });
}

type Subject = Omit<CertificateRequest, "key" | "issuer">;

function authority(commonName: string, days: number): Subject {
  return { commonName, days, addresses: [], dnsNames: [], isAuthority: true };
}

function leaf(commonName: string, ips: List, names: List, days: number): Subject {
  const addresses = readNames(ips, "an IP address", (ip) => isIP(ip) !== 0 && !ip.includes("%"));
  const dnsNames = readNames(names, "a DNS name in ASCII", isAscii);
  return { commonName, days, addresses, dnsNames, isAuthority: false };
}

/** `keySource` is a key in PEM form, or where to get a new one. */
async function issue(
  subject: Subject,
  keySource: string | KeySupply,
  budget: Budget,
  signer?: Value,
): Promise<Pair> {
  const names = [subject.commonName, ...subject.addresses, ...subject.dnsNames];
  budget.spend(names.reduce((steps, name) => steps + 100 + name.length, 0));
  const issuer = signer === undefined ? undefined : readIssuer(signer, budget);
  const key =
    typeof keySource === "string" ? readKey(keySource, budget) : await keySource.take(budget);
  return new Pair(issueCertificate({ ...subject, key, issuer }), keyToPem(key));
}

function buildCustomCert(certificateBase64: string, keyBase64: string, budget: Budget): Pair {
  const decode = (what: string, base64: string): string => {
    const bytes = decodeBase64(base64);
    if ("faultAt" in bytes) throw new TemplateError(`unable to decode base64 ${what}`);
    return bytes.toString("latin1");
  };
  const pair = new Pair(decode("certificate", certificateBase64), decode("private key", keyBase64));
  readCertificate(pair.certificate);
  readKey(pair.key, budget);
  return pair;
}

const LEAF = ["string", "list", "list", "int"] as const;

/** They hold the keys that they make, so they serve one render only. */
export function createCertificateFunctions(keys?: KeySupply): FunctionTable {
  // Certificates mostly come in twos: an authority, and one that it signs.
  const certificateKeys = keys ?? new RsaSupply(2048, 2);
  const privateKeys = new RsaSupply(4096, 1);
  return {
    genPrivateKey: func(["string"], async (type, budget) => {
      const key = await generateKey(type, privateKeys, budget);
      return key ? keyToPem(key) : `Unknown type ${type}`;
    }),
    buildCustomCert: func(["string", "string"], buildCustomCert),
    genCA: func(["string", "int"], (name, days, budget) =>
      issue(authority(name, days), certificateKeys, budget),
    ),
    genCAWithKey: func(["string", "int", "string"], (name, days, key, budget) =>
      issue(authority(name, days), key, budget),
    ),
    genSelfSignedCert: func(LEAF, (name, ips, names, days, budget) =>
      issue(leaf(name, ips, names, days), certificateKeys, budget),
    ),
    genSelfSignedCertWithKey: func([...LEAF, "string"], (name, ips, names, days, key, budget) =>
      issue(leaf(name, ips, names, days), key, budget),
    ),
    genSignedCert: func([...LEAF, "any"], (name, ips, names, days, issuer, budget) =>
      issue(leaf(name, ips, names, days), certificateKeys, budget, issuer),
    ),
    genSignedCertWithKey: func(
      [...LEAF, "any", "string"],
      (name, ips, names, days, issuer, key, budget) =>
        issue(leaf(name, ips, names, days), key, budget, issuer),
    ),
  };
}
