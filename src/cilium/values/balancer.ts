import { type Layer, layerFromObject, layerToObject, overlay } from "../../helm/internal.js";
import { withField } from "../../manifest/internal.js";
import type { Flavor } from "./flavor.js";
import { mapAt, pathOf, settingAt, type Values } from "./tree.js";

type Annotations = Readonly<Record<string, string>>;

export const MESH_SERVICE = "clustermesh.apiserver.service";
export const AWS_SCHEME = "service.beta.kubernetes.io/aws-load-balancer-scheme";
/** Peers in other regions cannot reach an internal balancer of Google's without it. */
export const GLOBAL_ACCESS = "networking.gke.io/internal-load-balancer-allow-global-access";
const MESH_ANNOTATIONS = pathOf(`${MESH_SERVICE}.annotations`);
const GKE_OLD_TYPE = "cloud.google.com/load-balancer-type";

/** What keeps each cloud's load balancer off the internet. */
export const INTERNAL_BY_FLAVOR: Partial<Record<Flavor, Annotations>> = {
  GKE: { "networking.gke.io/load-balancer-type": "Internal" },
  AKS: { "service.beta.kubernetes.io/azure-load-balancer-internal": "true" },
  // Amazon has two controllers, and the built-in one does not know the first annotation.
  EKS: {
    [AWS_SCHEME]: "internal",
    "service.beta.kubernetes.io/aws-load-balancer-internal": "true",
  },
};

/** For a cluster whose cloud is not known. Each cloud ignores the annotations of the others. */
export const INTERNAL_ANYWHERE: Annotations = {
  ...INTERNAL_BY_FLAVOR.GKE,
  ...INTERNAL_BY_FLAVOR.AKS,
  ...INTERNAL_BY_FLAVOR.EKS,
  [GKE_OLD_TYPE]: "Internal",
  "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type": "intranet",
  "service.beta.kubernetes.io/oci-load-balancer-internal": "true",
  "service.beta.kubernetes.io/openstack-internal-load-balancer": "true",
  "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type": "private",
};

/** What those annotations say for a balancer that is not internal. */
export const PUBLIC_WORDS = ["false", "external", "internet-facing", "internet", "public"];

export function hasMeshBalancer(values: Values): boolean {
  return (
    settingAt(values, "clustermesh.useAPIServer") === true &&
    settingAt(values, `${MESH_SERVICE}.type`) === "LoadBalancer"
  );
}

export function meshAnnotations(values: Values): Values {
  return mapAt(values, `${MESH_SERVICE}.annotations`);
}

/** What the mesh's annotations ask of its balancer. Undefined if they ask nothing. */
export function exposureOf(values: Values): "internal" | "public" | undefined {
  const words = Object.entries(allAnnotations(values))
    .filter(
      ([key, value]) => Object.hasOwn(INTERNAL_ANYWHERE, key) && value !== null && value !== "",
    )
    .map(([, value]) => value);
  if (words.length === 0) return undefined;
  return words.some(isPublicWord) ? "public" : "internal";
}

/**
 * The values `next`, with the mesh's balancer internal unless they ask for a public one. A public
 * balancer that exists already is left alone, since its peers know its address.
 */
export function withInternalBalancer(
  next: Layer,
  flavor: Flavor,
  before: Values,
  stated: Values,
): Layer {
  const values = layerToObject(next);
  const losesAnnotations = exposureOf(before) === "internal" && !exposureOf(values);
  if (!hasMeshBalancer(values) || (hasMeshBalancer(before) && !losesAnnotations)) return next;
  const given = { ...allAnnotations(values), ...allAnnotations(stated) };
  const keys = annotationKeysOf(flavor).filter((key) => key in given);
  const isPublic = keys.some((key) => given[key] === null || isPublicWord(given[key]));
  if (isPublic || (!INTERNAL_BY_FLAVOR[flavor] && keys.some((key) => given[key]))) return next;
  const missing = Object.entries(internalAnnotations(flavor)).filter(([key]) => !given[key]);
  const added = withField({}, MESH_ANNOTATIONS, Object.fromEntries(missing));
  return overlay(next, layerFromObject(added));
}

export function internalAnnotations(flavor: Flavor): Annotations {
  return {
    ...(flavor === "GKE" && { [GLOBAL_ACCESS]: "true" }),
    ...(INTERNAL_BY_FLAVOR[flavor] ?? INTERNAL_ANYWHERE),
  };
}

/** EKS and GKE have two annotations each. If the call makes one public, drops the stored other. */
export function withoutOverruledAnnotations(stored: Values, stated: Values): Values {
  const given = allAnnotations(stated);
  return [annotationKeysOf("EKS"), annotationKeysOf("GKE")]
    .filter((keys) => keys.some((key) => isPublicWord(given[key])))
    .flat()
    .filter((key) => !(key in meshAnnotations(stated)) && key in meshAnnotations(stored))
    .reduce((all, key) => withField(all, [...MESH_ANNOTATIONS, key], undefined), stored);
}

function annotationKeysOf(flavor: Flavor): string[] {
  const keys = Object.keys(INTERNAL_BY_FLAVOR[flavor] ?? INTERNAL_ANYWHERE);
  return flavor === "GKE" ? [...keys, GKE_OLD_TYPE] : keys;
}

function isPublicWord(value: unknown): boolean {
  return PUBLIC_WORDS.includes(String(value).toLowerCase());
}

/** The Service also gets the annotations that all of the mesh's objects do. */
function allAnnotations(values: Values): Values {
  return { ...mapAt(values, "clustermesh.annotations"), ...meshAnnotations(values) };
}
