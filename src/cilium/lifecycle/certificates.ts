import { isDeepStrictEqual } from "node:util";
import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Cluster } from "../../cluster.js";
import type { KubeObject } from "../../core/internal.js";
import {
  layerFromObject,
  layerToObject,
  overlay,
  render,
  type RenderRequest,
  throwawayKeys,
} from "../../helm/internal.js";
import { formatRef, isSecret, refOf, sourceOf, textAt } from "../../manifest/internal.js";
import { isInMesh } from "../values/origins.js";
import { wordAt } from "../values/tree.js";

/** Certificates from the caller's values come from other templates, and are never replaced. */
const ISSUING_FOLDER = "/tls-helm/";
const AUTHORITY_TEMPLATE = "/cilium-ca-secret.yaml";

/**
 * The objects with the certificates that are in use and still good, and new ones for the rest. Left
 * alone, the chart issues some anew each time, and keeps others past their expiry.
 */
export async function withSteadyCertificates(
  cluster: Cluster,
  request: RenderRequest,
  objects: readonly KubeObject[],
): Promise<KubeObject[]> {
  const [authority] = secretsFrom(AUTHORITY_TEMPLATE, objects);
  if (!authority) return [...objects];
  const rendered = secretsFrom(ISSUING_FOLDER, objects);
  if (isDueForRenewal(authority, cluster, request)) {
    return withData(objects, await issueAnew([authority, ...rendered], request));
  }

  const live = await Promise.all(rendered.map((secret) => liveForm(secret, cluster, request)));
  // Where the chart has kept a certificate, only a new one shows the names that it should have.
  const kept = rendered.filter((secret, i) => certificateOf(secret) === certificateOf(live[i]));
  const trial = { ...request, certificateKeys: throwawayKeys };
  const specimens = withData(rendered, await issueAnew(kept, trial, authority));
  const reused = rendered.flatMap((secret, i) => {
    const [old, specimen = secret] = [live[i], specimens[i]];
    if (!old || !isReusable(old, specimen, Date.now())) return [];
    const pair = { "tls.crt": certificateOf(old), "tls.key": textAt(old, "data", "tls.key") };
    return { ...secret, data: { ...(secret.data as object), ...pair } };
  });
  const spent = kept.filter((secret) => !reused.some((one) => one.metadata === secret.metadata));
  return withData(objects, [...reused, ...(await issueAnew(spent, request, authority))]);
}

/** Newer charts have just looked the Secret up themselves, which saves a round trip. */
async function liveForm(
  secret: KubeObject,
  cluster: Cluster,
  { inquiry, signal }: RenderRequest,
): Promise<KubeObject | undefined> {
  const ref = refOf(secret);
  const found = inquiry?.answerTo({ namespace: "", ...ref });
  return found ? found[0] : cluster.get(ref, { signal });
}

/** The object without what the chart may have generated. The caller's own are among the values. */
export function withoutCertificates(object: KubeObject): KubeObject {
  const isIssued = [AUTHORITY_TEMPLATE, ISSUING_FOLDER].some(
    (template) => secretsFrom(template, [object]).length > 0,
  );
  return isIssued ? { ...object, data: undefined } : object;
}

/** Warns of an authority that is near its end, but that others may trust. */
function isDueForRenewal(
  authority: KubeObject,
  cluster: Cluster,
  { values }: RenderRequest,
): boolean {
  const ending = endingAuthority(authority, Date.now());
  if (!ending) return false;
  const config = layerToObject(values);
  if (ending.isGenerated && !isInMesh(config) && !wordAt(config, "tls.ca.cert")) return true;
  const ref = refOf(authority);
  const message =
    `The authority in ${formatRef(ref)} expires at ${ending.endsAt.toISOString()}. Others may ` +
    "trust it, so it is not renewed. Pass a new one as tls.ca.cert and tls.ca.key.";
  cluster.emit({ type: "warning", message, ref });
  return false;
}

/** Runs just the templates of these Secrets, with no cluster in which to find the old ones. */
async function issueAnew(
  secrets: readonly KubeObject[],
  request: RenderRequest,
  authority?: KubeObject,
): Promise<KubeObject[]> {
  if (secrets.length === 0) return [];
  const { chart, values } = request;
  const templates = chart.templates.filter(
    ({ name }) => name.includes("/_") || secretsFrom(name, secrets).length > 0,
  );
  const ca = {
    cert: textAt(authority, "data", "ca.crt"),
    key: textAt(authority, "data", "ca.key"),
  };
  const { objects } = await render({
    ...request,
    chart: { ...chart, templates },
    values: overlay(values, layerFromObject({ tls: { ca } })),
    cluster: undefined,
    inquiry: undefined,
    skipSchemaValidation: true,
  });
  return objects;
}

function withData(objects: readonly KubeObject[], secrets: readonly KubeObject[]): KubeObject[] {
  return objects.map((object) => {
    const { data } =
      secrets.find(({ metadata }) => metadata.name === object.metadata.name) ?? object;
    return isSecret(object) && !isDeepStrictEqual(data, object.data) ? { ...object, data } : object;
  });
}

function secretsFrom(template: string, objects: readonly KubeObject[]): KubeObject[] {
  return objects.filter((object) => isSecret(object) && sourceOf(object)?.file?.includes(template));
}

function certificateOf(secret: KubeObject | undefined): string | undefined {
  return textAt(secret, "data", "tls.crt");
}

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
