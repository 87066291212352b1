// Whether a kind is namespaced, and which CRD or APIService serves it.
import { isDeepStrictEqual } from "node:util";
import type { KindRef, KubeObject, ObjectRef } from "../../core/internal.js";
import { fieldAt, groupKind, listAt, refOf, textAt } from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import { API_SERVICE, CRD } from "../order.js";

export function kindKey({ apiVersion, kind }: KindRef): string {
  return `${apiVersion}/${kind}`;
}

/** A namespace on a cluster-scoped object is dropped, as the server drops it. */
export function scopedRef(
  manifest: KubeObject,
  namespaced: boolean,
  fallback: string | undefined,
): ObjectRef {
  const { namespace = fallback, ...unscoped } = refOf(manifest);
  return namespaced && namespace ? { ...unscoped, namespace } : unscoped;
}

const CLUSTER_SCOPED_BUILT_IN =
  /^(Namespace|Node|PersistentVolume|CustomResourceDefinition|APIService|CSIDriver|CSINode|VolumeAttachment|CertificateSigningRequest|FlowSchema|IPAddress|ServiceCIDR|ResourceSlice|Cluster\w+|\w+Class|\w+Configuration|\w+AdmissionPolicy(Binding)?)$/;

/** A guess from the name, for a plan with no cluster to ask. */
export function looksNamespaced(ref: KindRef): boolean {
  return isCustom(ref) || !CLUSTER_SCOPED_BUILT_IN.test(ref.kind);
}

/** A CRD, an APIService or an operator, as far as the kinds that it serves are concerned. */
export interface Provider {
  readonly ref: ObjectRef;
  /** The part of the stack that brings it, if that is another. */
  readonly part?: string;
  /** An APIService does not say which kinds it serves. */
  readonly definition?: Definition | undefined;
}

interface Definition {
  readonly namespaced: boolean;
  readonly apiVersions: readonly string[];
  /** Absent if an operator will create it. */
  readonly crd?: KubeObject;
}

/** The kind that a CRD defines, in the spelling of `groupKind`. */
export function definedKind(crd: KubeObject): string {
  return `${textAt(crd, "spec", "names", "kind") ?? ""}.${textAt(crd, "spec", "group") ?? ""}`;
}

/** The API versions in which a CRD serves its kind. */
export function servedVersions(crd: KubeObject): string[] {
  return listAt(crd, "spec", "versions")
    .filter((entry) => fieldAt(entry, ["served"]) === true)
    .map((entry) => `${textAt(crd, "spec", "group") ?? ""}/${String(fieldAt(entry, ["name"]))}`);
}

/** Whether the live CRD has the schemas of this one already. */
export function hasSchemas(live: KubeObject | undefined, crd: KubeObject): boolean {
  const schemasOf = (each: unknown): unknown[] =>
    listAt(each, "spec", "versions").map((version) => fieldAt(version, ["schema"]));
  return isDeepStrictEqual(schemasOf(live), schemasOf(crd));
}

/** What an object adds to a chart's `.Capabilities`. */
export function servedApis(object: KubeObject): string[] {
  const spec = (...path: string[]): string => textAt(object, "spec", ...path) ?? "";
  const type = groupKind(object);
  if (type === API_SERVICE) return [`${spec("group")}/${spec("version")}`];
  if (type !== CRD) return [];
  return servedVersions(object).flatMap((name) => [name, `${name}/${spec("names", "kind")}`]);
}

/** Finds which of the objects, if any, brings a kind to the cluster. */
export function indexProviders(
  objects: readonly KubeObject[],
): (kind: KindRef) => Provider | undefined {
  const providers = new Map<string, Provider>();
  for (const object of objects) {
    const ref = { apiVersion: object.apiVersion, kind: object.kind, name: object.metadata.name };
    const spec = (key: string): string => textAt(object, "spec", key) ?? "";
    const type = groupKind(object);
    if (type === API_SERVICE) providers.set(`${spec("group")}/${spec("version")}`, { ref });
    // A malformed CRD is left for the server to explain.
    if (type !== CRD || !Array.isArray(fieldAt(object, ["spec", "versions"]))) continue;
    const namespaced = spec("scope") === "Namespaced";
    const definition = { namespaced, apiVersions: servedVersions(object), crd: object };
    providers.set(definedKind(object), { ref, definition });
  }
  return (kind) => providers.get(groupKind(kind)) ?? providers.get(kind.apiVersion);
}
