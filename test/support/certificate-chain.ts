import "reflect-metadata"; // @peculiar/x509 needs it to be loaded first.
import * as x509 from "@peculiar/x509";
import { KeyObject, webcrypto } from "node:crypto";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A certificate for loopback, with its key and its issuer, whose own issuer nobody knows. */
export async function certificateChain() {
  const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const keys = { root: await newKeys(), intermediate: await newKeys(), leaf: await newKeys() };
  const issue = async (subject, issuer, extension) => {
    const certificate = await x509.X509CertificateGenerator.create({
      subject: `CN=${subject}`,
      issuer: `CN=${issuer}`,
      publicKey: keys[subject].publicKey,
      signingKey: keys[issuer].privateKey,
      notBefore: new Date(Date.now() - 60_000),
      signingAlgorithm: ALGORITHM,
      extensions: [extension],
    });
    return certificate.toString("pem");
  };
  const loopback = new x509.SubjectAlternativeNameExtension([{ type: "ip", value: "127.0.0.1" }]);
  return {
    intermediate: await issue("intermediate", "root", new x509.BasicConstraintsExtension(true)),
    leaf: await issue("leaf", "intermediate", loopback),
    key: KeyObject.from(keys.leaf.privateKey).export({ type: "sec1", format: "pem" }).toString(),
  };
}
