import {
  boolean,
  listOf,
  mapOf,
  nonEmptyString,
  numberWhere,
  type Parser,
  required,
  shape,
  string,
} from "../../core/internal.js";

/** A host and port at which nodes reach the API server. */
export interface ApiAddress {
  /** A name or an IP address, without brackets. */
  readonly host: string;
  /** The TCP port. */
  readonly port: number;
}

/** What the choice of values depends on. A fact that you state is not looked up. */
export interface ClusterFacts {
  /** The name of the kubeconfig's context. */
  readonly contextName?: string;
  /** The name of the cluster in the kubeconfig. */
  readonly clusterName?: string;
  /** The API server's URL, as the kubeconfig spells it. */
  readonly server?: string;
  /** One entry for each node. */
  readonly nodes?: readonly { readonly labels?: Readonly<Record<string, string>> }[];
  /** The API groups that are served. Only `route.openshift.io` matters. */
  readonly apiGroups?: readonly string[];
  /** Whether `kube-system` has a kube-proxy DaemonSet that is not parked. */
  readonly kubeProxy?: boolean;
  /** The first address of the EndpointSlice `default/kubernetes`, or null if there is none. */
  readonly apiEndpoint?: ApiAddress | null;
  /** The pod range of a GKE cluster, which `gcloud` would be asked for. */
  readonly gkePodCidr?: string;
  /** The subscription of an AKS cluster, which `az` would be asked for. */
  readonly azureSubscriptionId?: string;
  /** What `az aks show` would say. */
  readonly aksCluster?: { readonly networkPlugin: string; readonly nodeResourceGroup: string };
}

const apiAddress = shape<ApiAddress>({
  host: required(nonEmptyString),
  port: required(numberWhere((n) => Number.isInteger(n) && n > 0 && n < 65_536, "a port number")),
});

// A node's name is accepted and ignored.
const node = shape<NonNullable<ClusterFacts["nodes"]>[number]>(
  { labels: mapOf(string) },
  { siblings: { name: string } },
);

export const clusterFacts: Parser<ClusterFacts> = shape<ClusterFacts>({
  contextName: string,
  clusterName: string,
  server: string,
  nodes: listOf(node),
  apiGroups: listOf(string),
  kubeProxy: boolean,
  apiEndpoint: (value, name) => (value === null ? null : apiAddress(value, name)),
  gkePodCidr: nonEmptyString,
  azureSubscriptionId: nonEmptyString,
  aksCluster: shape<NonNullable<ClusterFacts["aksCluster"]>>({
    networkPlugin: required(nonEmptyString),
    nodeResourceGroup: required(nonEmptyString),
  }),
});

export type FactName = keyof ClusterFacts;

/** Reads a fact, and notes it as missing if it is not known. */
export type ReadFact = <Name extends FactName>(name: Name) => ClusterFacts[Name];
