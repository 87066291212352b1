import type { KindRef, KubeObject, ObjectRef } from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import { groupOf, refOf } from "../../manifest/internal.js";
import type { Run } from "../run.js";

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
