import "reflect-metadata"; // @peculiar/x509 needs it to be loaded first.
import * as x509 from "@peculiar/x509";
import { createPrivateKey, KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";

// Elliptic-curve keys take a millisecond to make; RSA keys take hundreds.
const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** PEM text, under the names that `https.createServer` takes. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateAuthority extends KeyPair {
  /** Its certificate in base64, for `caBundle` and `certificate-authority-data`. */
  readonly base64: string;
  /** A serving certificate for these names and addresses; by default, for loopback. */
  issueServer(hosts?: readonly string[]): Promise<KeyPair>;
  issueClient(user: string, groups?: readonly string[]): Promise<KeyPair>;
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
}

export async function createCertificateAuthority(name = "test-ca"): Promise<CertificateAuthority> {
  const keys = await generateKeys();
  const notBefore = new Date(Date.now() - 60_000);
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [name] }],
    keys,
    notBefore,
    signingAlgorithm: algorithm,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "sec1", format: "pem" }).toString();
  return openCertificateAuthority({ cert: `${root.toString("pem")}\n`, key });
}

export async function openCertificateAuthority({
  cert,
  key,
}: KeyPair): Promise<CertificateAuthority> {
  const root = new x509.X509Certificate(cert);
  const { notBefore } = root;
  const der = createPrivateKey(key).export({ type: "pkcs8", format: "der" });
  const signingKey = await webcrypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]);

  async function issue(subject: x509.JsonName, extensions: x509.Extension[]): Promise<KeyPair> {
    const { publicKey, privateKey } = await generateKeys();
    const certificate = await x509.X509CertificateGenerator.create({
      subject,
      issuer: root.subjectName,
      publicKey,
      signingKey,
      notBefore,
      signingAlgorithm: algorithm,
      extensions,
    });
    return {
      cert: `${certificate.toString("pem")}\n`,
      key: KeyObject.from(privateKey).export({ type: "sec1", format: "pem" }).toString(),
    };
  }

  return {
    cert,
    key,
    base64: Buffer.from(cert).toString("base64"),
    issueServer: (hosts = ["127.0.0.1", "localhost"]) =>
      issue(
        [{ CN: ["server"] }],
        [
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
          new x509.SubjectAlternativeNameExtension(
            hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value })),
          ),
        ],
      ),
    issueClient: (user, groups = []) =>
      issue(
        [...groups.map((group) => ({ O: [group] })), { CN: [user] }],
        [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])],
      ),
  };
}
