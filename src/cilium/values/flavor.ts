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
