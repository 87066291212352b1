import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { readRelease } from "./release-records.js";
import { base64, configMap, readWorld, type Setting, type Stage, type Step } from "./stage.js";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const OF_CILIUM = "?labelSelector=app.kubernetes.io/part-of=cilium";
const CLUSTER_WIDE = ["clusterroles", "clusterrolebindings"].map((r) => `${RBAC}/${r}${OF_CILIUM}`);
const ESSENTIALS = [
  { apiVersion: "apps/v1", kind: "DaemonSet", metadata: { name: "cilium" } },
  { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "cilium-operator" } },
  configMap("cilium-config", { "cluster-name": "campaign" }),
];

/** A first install of the real chart. Its roles and host ports allow one at a time in a cluster. */
export async function stageCilium(setting: Setting): Promise<Stage> {
  const { local, namespace, plan, sentinel, charts } = setting;
  if (!charts) throw new Error("Cilium's chart is in the corpus. Set KUBEWRIGHT_CORPUS.");
  const secretsNamespace = `${namespace}-secrets`;
  const core = `/api/v1/namespaces/${namespace}`;
  const workloads = ["daemonsets", "deployments"].map(
    (plural) => `/apis/apps/v1/namespaces/${namespace}/${plural}`,
  );
  const paths = [
    ...["configmaps", "secrets", "serviceaccounts", "services"].map((r) => `${core}/${r}`),
    ...[namespace, secretsNamespace].flatMap((name) =>
      ["roles", "rolebindings"].map((plural) => `${RBAC}/namespaces/${name}/${plural}`),
    ),
    `/api/v1/namespaces?fieldSelector=metadata.name=${secretsNamespace}`,
    ...workloads,
    ...CLUSTER_WIDE,
  ];

  function step({ envoy }: { envoy: boolean }): Step {
    const values = {
      cluster: { name: "campaign" },
      operator: { replicas: 1 },
      envoy: { enabled: envoy },
      tls: { secretsNamespace: { name: secretsNamespace } },
      hubble: {
        tls: { auto: { enabled: false }, server: { cert: base64("cert"), key: base64(sentinel) } },
      },
    };
    const chart = join(charts!, "cilium-1.20.0.tgz");
    return {
      call: { api: "cilium", namespace, options: { chart, values } },
      goal(world) {
        const release = readRelease(world);
        return { ...release, wanted: [...ESSENTIALS, ...namesIn(release.manifest)] };
      },
    };
  }

  await local.api.create(configMap("bystander", {}, { namespace }));
  const first = step({ envoy: true });
  return {
    first,
    again: plan.retreats ? step({ envoy: false }) : first,
    spared: ["ConfigMap/bystander"],
    read: () => readWorld(local, paths),
    async clear() {
      await Promise.all([...workloads, ...CLUSTER_WIDE].map((path) => local.api.delete(path)));
    },
  };
}

function namesIn(manifest: string): RawObject[] {
  return parseAllDocuments(manifest, { uniqueKeys: false })
    .map((document) => document.toJS() as RawObject | null)
    .filter((object) => object !== null)
    .map(({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, metadata: { name } }));
}
