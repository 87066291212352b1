/** Any further values, which pass to the chart as they are. */
export type OtherValues = Readonly<Record<string, unknown>>;

/** The values that most components of the chart share. */
export interface ComponentValues extends OtherValues {
  /** Whether the component is installed. */
  readonly enabled?: boolean;
  /** For a Deployment, the number of pods. */
  readonly replicas?: number;
  /** The labels that a node must have to run it. */
  readonly nodeSelector?: Readonly<Record<string, string>>;
}

/** The chart's most used values. Every other value of the chart is accepted too. */
export interface CiliumValues extends OtherValues {
  /** The cluster's name and, in a mesh, its number. */
  readonly cluster?: { readonly name?: string; readonly id?: number } & OtherValues;
  /** Whether traffic between nodes is wrapped, or routed by the network. */
  readonly routingMode?: "tunnel" | "native" | "" | null;
  /** How it is wrapped. */
  readonly tunnelProtocol?: "vxlan" | "geneve" | "" | null;
  /** The range within which pods' traffic is not masqueraded. */
  readonly ipv4NativeRoutingCIDR?: string;
  /** Whether nodes on one network route to each other's pods directly. */
  readonly autoDirectNodeRoutes?: boolean;
  /** Whether Cilium does the work of kube-proxy. */
  readonly kubeProxyReplacement?: boolean | string | null;
  /** Where agents find the API server when there is no kube-proxy. */
  readonly k8sServiceHost?: string | null;
  /** The port that goes with `k8sServiceHost`. */
  readonly k8sServicePort?: number | string | null;
  /** How pods get their addresses. */
  readonly ipam?: {
    /** Such as `cluster-pool`, `kubernetes`, `multi-pool`, `eni` or `azure`. */
    readonly mode?: string | null;
    readonly operator?: { readonly clusterPoolIPv4PodCIDRList?: readonly string[] } & OtherValues;
  } & OtherValues;
  /** How Cilium is set up as the nodes' network plugin. */
  readonly cni?: { readonly chainingMode?: string | null } & OtherValues;
  /** Encryption of traffic between nodes. */
  readonly encryption?: {
    readonly enabled?: boolean;
    readonly type?: "wireguard" | "ipsec" | "ztunnel";
  } & OtherValues;
  /** Observability. */
  readonly hubble?: {
    readonly enabled?: boolean;
    readonly relay?: ComponentValues;
    readonly ui?: ComponentValues;
  } & OtherValues;
  /** The operator. */
  readonly operator?: ComponentValues;
  /** Envoy as a DaemonSet of its own. */
  readonly envoy?: ComponentValues;
  /** The DaemonSet that prepares nodes. */
  readonly nodeinit?: ComponentValues;
  /** Cilium as an Ingress controller. */
  readonly ingressController?: ComponentValues;
  /** Cilium as a Gateway API controller. */
  readonly gatewayAPI?: ComponentValues;
  /** AKS with no network plugin of its own. */
  readonly aksbyocni?: { readonly enabled?: boolean } & OtherValues;
  /** Azure's address management, and the identity that the operator uses for it. */
  readonly azure?: {
    readonly enabled?: boolean;
    readonly resourceGroup?: string;
    readonly subscriptionID?: string;
    readonly tenantID?: string;
    readonly clientID?: string;
    readonly clientSecret?: string;
    readonly userAssignedIdentityID?: string;
  } & OtherValues;
}
