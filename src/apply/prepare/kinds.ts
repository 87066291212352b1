// Whether a kind is namespaced, and which CRD or APIService serves it.
import type { KindRef, KubeObject, ObjectRef } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { groupKind, groupOf, listAt, refOf, valueAt } from "../../manifest/internal.js";
import { API_SERVICE, CRD } from "../order.js";
import type { Run } from "../run.js";

export function kindKey({ apiVersion, kind }: KindRef): string {
  return `${apiVersion}/${kind}`;
}

/** For namespaced objects that name no namespace. */
export async function defaultNamespace({ cluster, settings, signal }: Run): Promise<string> {
  return settings.namespace ?? (await cluster.connection(signal)).namespace ?? "default";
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

/** For a plan with no cluster to ask. */
export function looksNamespaced({ apiVersion, kind }: KindRef): boolean {
  return !(isBuiltInGroup(groupOf(apiVersion)) && CLUSTER_SCOPED_BUILT_IN.test(kind));
}

/** A CRD or an APIService, as far as the kinds that it serves are concerned. */
export interface Provider {
  readonly ref: ObjectRef;
  /** Only a CRD says these. */
  readonly definition?: { readonly namespaced: boolean; readonly apiVersions: readonly string[] };
}

interface ProviderSpec {
  group?: string;
  version?: string;
  scope?: string;
  names?: { kind?: string };
  versions?: unknown;
}

function specOf(object: KubeObject): ProviderSpec {
  return object.spec ?? {};
}

/** The kind that a CRD defines, in the spelling of `groupKind`. */
export function definedKind(crd: KubeObject): string {
  const { names, group = "" } = specOf(crd);
  return `${names?.kind ?? ""}.${group}`;
}

/** The API versions in which a CRD serves its kind. */
export function servedVersions(crd: KubeObject): string[] {
  const { group = "" } = specOf(crd);
  return listAt(crd, "spec", "versions")
    .filter((entry) => valueAt(entry, "served") === true)
    .map((entry) => `${group}/${String(valueAt(entry, "name"))}`);
}

/** Finds which of the objects, if any, brings a kind to the cluster. */
export function indexProviders(
  objects: readonly KubeObject[],
): (kind: KindRef) => Provider | undefined {
  const providers = new Map<string, Provider>();
  for (const object of objects) {
    const ref = { apiVersion: object.apiVersion, kind: object.kind, name: object.metadata.name };
    const type = groupKind(object);
    if (type !== API_SERVICE && type !== CRD) continue;
    const { group = "", version = "", scope, versions } = specOf(object);
    if (type === API_SERVICE) providers.set(`${group}/${version}`, { ref });
    // A malformed CRD is left for the server to explain.
    else if (Array.isArray(versions)) {
      const definition = {
        namespaced: scope === "Namespaced",
        apiVersions: servedVersions(object),
      };
      providers.set(definedKind(object), { ref, definition });
    }
  }
  return (kind) => providers.get(groupKind(kind)) ?? providers.get(kind.apiVersion);
}
