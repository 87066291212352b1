import type { ReadFact } from "./facts.js";
import type { Settings } from "./tree.js";

/** The kind of cluster, which decides the values that Cilium needs. */
export type Flavor =
  | "kind"
  | "minikube"
  | "microk8s"
  | "rancher-desktop"
  | "K3s"
  | "OpenShift"
  | "GKE"
  | "EKS"
  | "AKS"
  | "unknown";

/** What each flavor needs in any datapath mode, by dotted path. */
export const FLAVOR_SETTINGS: Readonly<Record<Flavor, Settings>> = {
  kind: { "ipam.mode": "kubernetes" },
  minikube: {},
  microk8s: {
    "cni.binPath": "/var/snap/microk8s/current/opt/cni/bin",
    "cni.confPath": "/var/snap/microk8s/current/args/cni-network",
    "daemon.runPath": "/var/snap/microk8s/current/var/run/cilium",
  },
  "rancher-desktop": { "cni.binPath": "/usr/libexec/cni" },
  K3s: {},
  OpenShift: {},
  GKE: {
    "nodeinit.enabled": true,
    "nodeinit.removeCbrBridge": true,
    "nodeinit.reconfigureKubelet": true,
    "cni.binPath": "/home/kubernetes/bin",
  },
  EKS: {},
  AKS: {},
  unknown: {},
};

/** The domains of managed API servers, with those of China, US government and dual-stack regions. */
const HOSTED: readonly (readonly [Flavor, RegExp])[] = [
  ["EKS", /\.(eks\.amazonaws\.com(\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)$/],
  ["AKS", /\.(azmk8s\.io|azk8s\.cn|aks\.containerservice\.azure\.us)$/],
  ["GKE", /\.gke\.goog$/],
];

/** Labels that one kind of cluster gives its nodes. They show through a proxy, and inside a pod. */
const LABELLED: readonly (readonly [Flavor, string])[] = [
  ["GKE", "cloud.google.com/gke-nodepool"],
  ["GKE", "cloud.google.com/gke-os-distribution"],
  ["EKS", "eks.amazonaws.com/nodegroup"],
  ["EKS", "alpha.eksctl.io/cluster-name"],
  ["AKS", "kubernetes.azure.com/cluster"],
  ["K3s", "k3s.io/hostname"],
  ["microk8s", "microk8s.io/cluster"],
  ["minikube", "minikube.k8s.io/name"],
];

export function isFlavor(word: unknown): word is Flavor {
  return typeof word === "string" && Object.hasOwn(FLAVOR_SETTINGS, word);
}

/** A conclusion, and the reason as a clause: "a node has GKE's labels". */
export type Conclusion<T> = readonly [conclusion: T, reason: string];

export function detectFlavor(readFact: ReadFact): Conclusion<Flavor> {
  const [context = "", cluster = ""] = [readFact("contextName"), readFact("clusterName")];
  const named = flavorByName(context, cluster);
  if (named) return [named, "the kubeconfig's names say so"];

  const host = hostOf(readFact("server") ?? "");
  const [hosted] = HOSTED.find(([, domain]) => domain.test(host)) ?? [];
  if (hosted) return [hosted, "the server's address says so"];

  for (const { labels = {} } of readFact("nodes") ?? []) {
    const labelled = flavorByLabels(labels);
    if (labelled) return [labelled, "a node's labels say so"];
  }
  if (readFact("apiGroups")?.includes("route.openshift.io")) {
    return ["OpenShift", "the cluster serves route.openshift.io"];
  }
  // cilium-cli lets every other sign overrule this one.
  if (cluster.startsWith("microk8s-") || context === "microk8s") {
    return ["microk8s", "the kubeconfig's names say so"];
  }
  return ["unknown", "nothing points to a known kind of cluster"];
}

function flavorByName(context: string, cluster: string): Flavor | undefined {
  const names = [context, cluster];
  if (names.includes("minikube")) return "minikube";
  if (names.includes("rancher-desktop")) return "rancher-desktop";
  if (names.some((name) => name.startsWith("kind-"))) return "kind";
  if (cluster.startsWith("gke_")) return "GKE";
  const isEks = cluster.endsWith(".eksctl.io") || /^arn:aws[-a-z]*:eks:/.test(cluster);
  return isEks ? "EKS" : undefined;
}

function hostOf(server: string): string {
  return URL.canParse(server) ? new URL(server).hostname.replace(/\.$/, "") : "";
}

function flavorByLabels(labels: Readonly<Record<string, string>>): Flavor | undefined {
  const instanceType =
    labels["node.kubernetes.io/instance-type"] ?? labels["beta.kubernetes.io/instance-type"];
  return instanceType === "k3s" ? "K3s" : LABELLED.find(([, label]) => label in labels)?.[0];
}
