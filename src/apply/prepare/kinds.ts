// Whether a kind is namespaced, and which CRD or APIService serves it.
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

/** A CRD or an APIService, as far as the kinds that it serves are concerned. */
export interface Provider {
  readonly ref: ObjectRef;
  /** Only a CRD says these. */
  readonly definition?: { readonly namespaced: boolean; readonly apiVersions: readonly string[] };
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
    const definition = { namespaced, apiVersions: servedVersions(object) };
    providers.set(definedKind(object), { ref, definition });
  }
  return (kind) => providers.get(groupKind(kind)) ?? providers.get(kind.apiVersion);
}
