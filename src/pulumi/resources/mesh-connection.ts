import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import type {
  CiliumOptions,
  MeshConnectOptions,
  MeshEnableOptions,
  ReconfigureOptions,
} from "../../cilium/internal.js";
import { meshConnectionAdapter } from "../adapters/mesh-connection.js";
import type { ClusterOptions, Inputs, PlainReadinessRule, ResourceOptions } from "../options.js";
import { registration } from "../program/registration.js";

/** What {@link CiliumMeshConnection} takes, as plain data. */
export interface CiliumMeshConnectionOptions
  extends
    ResourceOptions,
    CiliumOptions,
    Omit<
      MeshConnectOptions,
      keyof ResourceOptions | "signal" | "dryRun" | "resolveHost" | "mode" | "readinessRules"
    > {
  /** The other cluster, and its Cilium. It needs `kubeconfig`, `kubeconfigPath` or `context`. */
  readonly remote: ClusterOptions & CiliumOptions;
  /** With `unicast`, only this cluster gets the other as a peer. The default is `bidirectional`. */
  readonly mode?: "bidirectional" | "unicast";
  /** First starts the mesh's API server on both clusters. It stays when the connection goes. */
  readonly enable?: Omit<MeshEnableOptions, keyof ReconfigureOptions>;
  /** Readiness of your own for some kinds. */
  readonly readinessRules?: readonly PlainReadinessRule[];
}

/** The arguments of {@link CiliumMeshConnection}. */
export type CiliumMeshConnectionArgs = Inputs<CiliumMeshConnectionOptions>;

/** Makes two clusters peers in a Cluster Mesh. A larger mesh has one of these for each pair. */
export class CiliumMeshConnection extends CustomResource {
  /** The `cluster.name` of this cluster, then that of the remote. */
  declare readonly clusterNames: Output<string[]>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;

  constructor(name: string, args: CiliumMeshConnectionArgs, options?: CustomResourceOptions) {
    super(...registration(meshConnectionAdapter, name, args, options));
  }
}
