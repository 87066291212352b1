import type { TestCluster } from "../../support/cluster.js";

export function configMap(name: string, data: Record<string, string> = { key: "one" }) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
}

export function configMapRef(namespace: string, name: string) {
  return { apiVersion: "v1", kind: "ConfigMap", namespace, name };
}

/** The names of the namespace's objects of one core kind, but for the one that Kubernetes adds. */
export async function namesIn(local: TestCluster, namespace: string, plural = "configmaps") {
  const items = await local.api.list(`/api/v1/namespaces/${namespace}/${plural}`);
  return items.map(({ metadata }) => metadata.name).filter((name) => name !== "kube-root-ca.crt");
}

/** A cluster-scoped kind that takes any fields. */
export function crd(group: string, kind: string) {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Cluster",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}
