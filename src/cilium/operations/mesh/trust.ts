import type { X509Certificate } from "node:crypto";
import { KubewrightError, type ObjectRef } from "../../../core/internal.js";
import { fieldAt, formatRef, textAt, withField } from "../../../manifest/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { certificateIn, parseCertificate } from "../../lifecycle/certificates.js";
import type { Values } from "../../values/tree.js";
import type { CiliumCa } from "./options.js";

const CA_SECRET = "cilium-ca";
/** The chart's name for the certificate shown to peers, then those of older releases. */
const CLIENT_SECRETS = ["remote-cert", "client-cert", "client-certs"].map(
  (name) => `clustermesh-apiserver-${name}`,
);
const BUNDLE = ["tls", "caBundle"];
/** The mesh's API server reads the bundle only when it starts. This is cilium-cli's annotation. */
const RESTARTED_AT = "cilium.io/caBundleChangeRestartedAt";
const POD_ANNOTATIONS = ["clustermesh", "apiserver", "podAnnotations"];

export const NO_CLIENT_CERTIFICATE = `the Secret ${CLIENT_SECRETS[0] ?? ""} has not been issued yet, and the mesh does not work until it is`;

/** The public half of a cluster's certificates. */
export interface Credentials {
  readonly ca: X509Certificate | undefined;
  readonly hasClientCertificate: boolean;
}

export async function readCa(
  { cluster, namespace }: Installation,
  signal: AbortSignal,
): Promise<CiliumCa> {
  const ref = secretRef(CA_SECRET, namespace);
  const secret = await cluster.get(ref, { signal });
  // cert-manager spells the pair tls.crt and tls.key.
  for (const prefix of ["ca", "tls"]) {
    const cert = textAt(secret, "data", `${prefix}.crt`);
    const key = textAt(secret, "data", `${prefix}.key`);
    if (cert && key) return { cert, key };
  }
  throw new KubewrightError(
    "NOT_FOUND",
    `${formatRef(ref)} ${secret ? "holds no certificate with its key" : "does not exist"}. The chart makes it once Hubble's TLS or the mesh is on; otherwise give every cluster the same tls.ca of your own.`,
    { ref },
  );
}

export async function readCredentials(
  { cluster, namespace }: Installation,
  signal: AbortSignal,
): Promise<Credentials> {
  const [authority, ...clients] = await Promise.all(
    [CA_SECRET, ...CLIENT_SECRETS].map((name) =>
      cluster.get(secretRef(name, namespace), { signal }),
    ),
  );
  const client = clients.find((secret) => secret !== undefined);
  const ca =
    certificateIn(authority, "ca.crt") ??
    certificateIn(authority, "tls.crt") ??
    certificateIn(client, "ca.crt");
  return { ca, hasClientCertificate: client !== undefined };
}

/** By key, so that a CA whose certificate was renewed on one side is still the same. */
export function isSameCa(a: X509Certificate, b: X509Certificate): boolean {
  return a.publicKey.equals(b.publicKey);
}

/** Whether something else, such as trust-manager, fills the bundle. */
export function hasForeignBundle(config: Values): boolean {
  return fieldAt(config, [...BUNDLE, "enabled"]) === true && !textAt(config, ...BUNDLE, "content");
}

export function bundleTrusts(config: Values, ca: X509Certificate): boolean {
  const content = textAt(config, ...BUNDLE, "content") ?? "";
  return fieldAt(config, [...BUNDLE, "enabled"]) === true && holds(content, ca);
}

/** The bundle takes the place of the cluster's own CA, so `cas` must include that one too. */
export function withTrusted(config: Values, cas: readonly X509Certificate[], now: Date): Values {
  if (cas.every((ca) => bundleTrusts(config, ca))) return config;
  const content = cas.reduce(
    (text, ca) => (holds(text, ca) ? text : `${text}\n${ca.toString()}`.trim()),
    (textAt(config, ...BUNDLE, "content") ?? "").trim(),
  );
  const enabled = withField(config, [...BUNDLE, "enabled"], true);
  const filled = withField(enabled, [...BUNDLE, "content"], content);
  return withField(filled, [...POD_ANNOTATIONS, RESTARTED_AT], now.toISOString());
}

function holds(bundle: string, ca: X509Certificate): boolean {
  const blocks = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map(parseCertificate).some((held) => held !== undefined && isSameCa(held, ca));
}

function secretRef(name: string, namespace: string): ObjectRef {
  return { apiVersion: "v1", kind: "Secret", name, namespace };
}
