import {
  boolean,
  CALL_OPTIONS,
  callback,
  type CallOptions,
  type Change,
  listOf,
  mapOf,
  oneOf,
  type Parser,
  string,
  type Table,
} from "../../../core/internal.js";
import { ASK_OPTIONS, type AskOptions } from "../agents/ask.js";
import type { UncheckedPods } from "../agents/findings.js";
import {
  type OperationResult,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
} from "../operation.js";
import { parseEntry } from "./endpoint.js";

/**
 * Who gets whom as a peer. `bidirectional`: this cluster and each remote get each other. `mesh`:
 * the remotes also get one another. `unicast`: only this cluster gets the remotes.
 */
export type MeshMode = "bidirectional" | "mesh" | "unicast";

/** Options of `Mesh.enable`. */
export interface MeshEnableOptions extends ReconfigureOptions {
  /**
   * How other clusters reach this one. The default is the stored type, else a load balancer
   * on GKE, AKS and EKS. Elsewhere it must be given.
   */
  readonly serviceType?: "LoadBalancer" | "NodePort";
  /** Gives the load balancer an address on the internet. By default it is internal. */
  readonly publicAddress?: boolean;
  /** Whether the mesh's API server caches the peers for the agents. By default it stays as it is. */
  readonly kvStoreMesh?: boolean;
}

/** Options of `Mesh.isConnected`. */
export interface MeshLinkOptions extends CallOptions {
  /** The default is `bidirectional`. */
  readonly mode?: MeshMode;
}

/** Options of `Mesh.disconnect`. */
export interface MeshDisconnectOptions extends MeshLinkOptions, ReconfigureOptions {}

/** Options of `Mesh.connect`. */
export interface MeshConnectOptions extends MeshLinkOptions, ReconfigureOptions {
  /** Joins clusters whose CAs differ, by adding each peer's to the trusted bundle. */
  readonly allowMismatchingCa?: boolean;
  /** By cluster name, where peers reach it: `IP:PORT` or `[IPv6]:PORT`, all with one port. */
  readonly endpoints?: Readonly<Record<string, readonly string[]>>;
  /** Gives the addresses of a load balancer's host name. The default asks the system's resolver. */
  readonly resolveHost?: (host: string) => Promise<readonly string[]>;
}

/** What a call did to several clusters. `changes` holds those of all, in the same order. */
export interface MeshResult extends OperationResult {
  /** The clusters whose peers the call is about, this one first. */
  readonly clusters: readonly { readonly name: string; readonly changes: readonly Change[] }[];
}

/** Options of `Mesh.status`. */
export interface MeshStatusOptions extends AskOptions {
  /** Waits until the mesh is ready. */
  readonly wait?: boolean;
}

export const MESH_ENABLE_OPTIONS: Table<MeshEnableOptions> = {
  ...RECONFIGURE_OPTIONS,
  serviceType: oneOf(["LoadBalancer", "NodePort"]),
  publicAddress: boolean,
  kvStoreMesh: boolean,
};

export const MESH_LINK_OPTIONS: Table<MeshLinkOptions> = {
  ...CALL_OPTIONS,
  mode: oneOf(["bidirectional", "mesh", "unicast"]),
};

export const MESH_DISCONNECT_OPTIONS: Table<MeshDisconnectOptions> = {
  ...MESH_LINK_OPTIONS,
  ...RECONFIGURE_OPTIONS,
};

const addresses: Parser<readonly string[]> = (value, name) => {
  const texts = listOf(string)(value, name);
  parseEntry(name, texts);
  return texts;
};

export const MESH_CONNECT_OPTIONS: Table<MeshConnectOptions> = {
  ...MESH_DISCONNECT_OPTIONS,
  allowMismatchingCa: boolean,
  endpoints: mapOf(addresses),
  resolveHost: callback(),
};

export const MESH_STATUS_OPTIONS: Table<MeshStatusOptions> = { ...ASK_OPTIONS, wait: boolean };

/** Another cluster, as this one's values name it. */
export interface MeshPeer {
  /** Its `cluster.name`. */
  readonly name: string;
  /** IP addresses, or one host name. */
  readonly addresses: readonly string[];
  /** The port of its mesh API server. */
  readonly port?: number;
  /** False for an entry that is kept but switched off. */
  readonly enabled: boolean;
}

/** How one cluster's side of the mesh is doing, as plain data. */
export interface MeshStatus {
  /** Whether the release runs the mesh's API server or lists peers. */
  readonly enabled: boolean;
  /** Whether it is enabled, has no errors, and no pod's answer is outstanding. */
  readonly ready: boolean;
  /** Whether it is ready and nothing is unchecked, so that every agent has every peer. */
  readonly healthy: boolean;
  /** This cluster's identity in the mesh. Absent if Cilium is not installed. */
  readonly cluster?: { readonly name: string; readonly id: number; readonly maxClusters: number };
  /** Where peers reach this cluster: IP addresses, or a load balancer's host names. */
  readonly endpoint?: {
    readonly serviceType: string;
    readonly addresses: readonly string[];
    readonly port: number;
  };
  /** Whether the mesh's API server caches the peers for the agents. */
  readonly kvStoreMesh: boolean;
  /** The configured peers, by name. */
  readonly peers: readonly MeshPeer[];
  /** For each peer: of the agents and KVStoreMesh pods that answered, how many have it ready. */
  readonly connections: readonly {
    readonly name: string;
    readonly ready: number;
    readonly answered: number;
  }[];
  /** The pods that did not say how their connections are, and why. */
  readonly unchecked: readonly UncheckedPods[];
  /** Why it is not ready. */
  readonly errors: readonly string[];
  /** What else deserves a look. */
  readonly warnings: readonly string[];
}

/** A certificate authority, in the form that the chart's `tls.ca` takes. */
export interface CiliumCa {
  /** The certificate: PEM, in base64. */
  readonly cert: string;
  /** The private key: PEM, in base64. Keep it out of logs. */
  readonly key: string;
}
