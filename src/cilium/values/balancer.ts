import { isRecord } from "../../core/object.js";
import type { Flavor } from "./flavor.js";
import { settingAt, type Values } from "./tree.js";

type Annotations = Readonly<Record<string, string>>;

export const MESH_SERVICE = "clustermesh.apiserver.service";
export const AWS_SCHEME = "service.beta.kubernetes.io/aws-load-balancer-scheme";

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
  "cloud.google.com/load-balancer-type": "Internal",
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
  const annotations = settingAt(values, `${MESH_SERVICE}.annotations`);
  return isRecord(annotations) ? annotations : {};
}

/** What the mesh's annotations ask of its balancer. Undefined if they ask nothing. */
export function exposureOf(values: Values): "internal" | "public" | undefined {
  const words = Object.entries(meshAnnotations(values))
    .filter(
      ([key, value]) => Object.hasOwn(INTERNAL_ANYWHERE, key) && value !== null && value !== "",
    )
    .map(([, value]) => String(value).toLowerCase());
  if (words.length === 0) return undefined;
  return words.some((word) => PUBLIC_WORDS.includes(word)) ? "public" : "internal";
}
