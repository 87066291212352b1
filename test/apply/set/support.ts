import { Applier, connect, type Change, type ClusterEvent, type ConnectOptions } from "kubewright";
import { expect, vi } from "vitest";
import type { ProxiedRequest } from "../../../tools/local-cluster/faults.js";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import type { TestCluster } from "../../support/cluster.js";

export const KEEP = { "kubewright.dev/keep": "true" };

export function client(kubeconfig: string, options: ConnectOptions = {}) {
  const cluster = connect({ kubeconfig, ...options });
  const events: ClusterEvent[] = [];
  cluster.on((event) => events.push(event));
  return { applier: new Applier(cluster), cluster, events };
}

/** A namespace, the options for a set in it, and a client that goes through a proxy of its own. */
export async function scene(local: TestCluster) {
  const [namespace, proxy] = await Promise.all([local.namespace(), local.proxy()]);
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  return {
    ...client(proxy.kubeconfig),
    namespace,
    proxy,
    options: { set: "app", namespace },
    path,
    get: (name: string) => local.api.get(`${path}/${name}`),
    /** The ConfigMaps that tests made. */
    names: async () =>
      (await local.api.list(path))
        .map(({ metadata }) => metadata.name)
        .filter((name) => !name.startsWith("kube")),
  };
}

export function configMap(name: string, metadata: object = {}, data: object = { a: "1" }) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export function configMaps(...names: string[]) {
  return names.map((name) => configMap(name));
}

export function namespaceObject(name: string) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name } };
}

export function crd(group: string, { versions = ["v1"], scope = "Namespaced", fields = {} } = {}) {
  const spec = { type: "object", properties: { size: { type: "integer" }, ...fields } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope,
      names: { kind: "Widget", plural: "widgets" },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: { openAPIV3Schema: { type: "object", properties: { spec } } },
      })),
    },
  };
}

export function widget(group: string, name: string, metadata: object = {}, spec: object = {}) {
  return { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name, ...metadata }, spec };
}

export function deployment(name: string, container: object = {}, spec: object = {}) {
  const labels = { app: name };
  const containers = [
    {
      name,
      image: "example.test/app:1",
      readinessProbe: { tcpSocket: { port: 80 } },
      ...container,
    },
  ];
  const template = { metadata: { labels }, spec: { containers } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

/** `["create a", "delete b"]` */
export function summary({ changes }: { changes: readonly Change[] }): string[] {
  return changes.map(({ action, ref }) => `${action} ${ref.name}`);
}

export function annotationsOf(object: RawObject | undefined): Record<string, string> {
  return (object?.metadata.annotations ?? {}) as Record<string, string>;
}

export async function recorded(applier: Applier, set: { set: string; namespace: string }) {
  return (await applier.getSet(set))?.members.map(({ name }) => name);
}

export function writes({ requests }: { requests: ProxiedRequest[] }): string[] {
  return requests.filter((r) => r.isWrite).map(({ method, path }) => `${method} ${path}`);
}

export function isInventoryWrite({ isWrite, path, body }: ProxiedRequest): boolean {
  return isWrite && (path.includes("/kubewright-set-") || body.includes('"kubewright-set-'));
}

export function gate() {
  let open!: () => void;
  const opened = new Promise<undefined>((resolve) => (open = () => resolve(undefined)));
  return { open, opened };
}

export function until(check: () => unknown) {
  return vi.waitUntil(check, { timeout: 45_000, interval: 25 });
}

/** The kubeconfig of a user with one Role, or one ClusterRole if `clusterWide`. */
export async function userWith(
  local: TestCluster,
  grant: { namespace: string; verbs: string[]; clusterWide?: boolean; server?: string },
): Promise<string> {
  const { namespace, verbs, clusterWide, server = local.server } = grant;
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const kind = clusterWide ? "ClusterRole" : "Role";
  const metadata = { name: `user-${namespace}`, ...(!clusterWide && { namespace }) };
  const token = await local.serviceAccountToken(namespace, "user");
  const rules = [{ apiGroups: ["*"], resources: ["*"], verbs }];
  await local.api.create({ apiVersion, kind, metadata, rules });
  await local.api.create({
    apiVersion,
    kind: `${kind}Binding`,
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: metadata.name },
    subjects: [{ kind: "ServiceAccount", name: "user", namespace }],
  });
  await vi.waitFor(async () => {
    const headers = { authorization: `Bearer ${token}` };
    const probe = `/api/v1/namespaces/${namespace}/configmaps/probe`;
    expect((await local.api.request("GET", probe, { headers })).status).toBe(404);
  }, 30_000);
  return local.kubeconfigWith({ server, credentials: { token } });
}
