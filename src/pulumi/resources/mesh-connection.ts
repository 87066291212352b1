import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import {
  BESIDE_OPERATION,
  Cilium,
  CILIUM_OPTIONS,
  type CiliumOptions,
  MESH_CONNECT_OPTIONS,
  MESH_ENABLE_OPTIONS,
  type MeshConnectOptions,
  type MeshEnableOptions,
  type MeshStatus,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
  releaseOf,
} from "../../cilium/internal.js";
import {
  hasCode,
  isRecord,
  KubewrightError,
  oneOf,
  type Parser,
  printable,
  required,
  shape,
  withDeadline,
  without,
} from "../../core/internal.js";
import {
  CLUSTER_OPTIONS,
  type ClusterOptions,
  type Inputs,
  optionsFor,
  type PlainReadinessRule,
  RESOURCE_HINTS,
  RESOURCE_OPTIONS,
  type ResourceOptions,
} from "../inputs/options.js";
import { registration } from "../inputs/register.js";
import {
  CLUSTER_FORMS,
  decodeOptions,
  encodeOption,
  type Form,
  formOf,
  JSON_TEXT,
} from "../inputs/wire.js";
import { type Adapter, driftIn, type Job, type NamespacedName } from "../provider/adapter.js";
import { checkSource } from "../provider/check.js";
import type { Clusters } from "../provider/session.js";
import { RELEASE_NAME_HINTS, releaseMovedBy } from "./cilium-install.js";
import { releaseClaimsRef } from "./release.js";
import pRetry from "p-retry";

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

/** One cluster's Cilium release, and the `cluster.name` that it had on create. */
interface End extends NamespacedName {
  readonly clusterName: string;
}

interface Link {
  readonly mode: NonNullable<Options["mode"]>;
  /** In the order of the clusters. */
  readonly ends: readonly [End, End];
}

type Options = CiliumMeshConnectionOptions;
type MeshJob = Job<Options, Link>;

const REMOTE: Form = {
  isSecret: () => true,
  encode(remote) {
    if (!isRecord(remote)) return remote;
    const entries = Object.entries(remote);
    return Object.fromEntries(
      entries.map(([key, value]) => [key, encodeOption(formOf(CLUSTER_FORMS, key), value)]),
    );
  },
  decode: (wire) => (isRecord(wire) ? decodeOptions(CLUSTER_FORMS, Object.keys(wire), wire) : wire),
};

const remoteKeys = shape<object>(
  { ...CLUSTER_OPTIONS, ...CILIUM_OPTIONS },
  { hints: { ...RESOURCE_HINTS, ...RELEASE_NAME_HINTS } },
);

const remoteCluster: Parser<Options["remote"]> = (value, name) => {
  remoteKeys(value, name);
  return checkRemote(value as Options["remote"]);
};

const SHARED_KEYS = Object.keys(RECONFIGURE_OPTIONS) as (keyof ReconfigureOptions)[];

/** Each cluster holds its own direction of the link, so another resource may share just that one. */
export const meshConnectionAdapter: Adapter<Options, Link> = {
  kind: "CiliumMeshConnection",
  table: {
    ...RESOURCE_OPTIONS,
    ...CILIUM_OPTIONS,
    ...without(MESH_CONNECT_OPTIONS, "signal", "dryRun", "resolveHost"),
    remote: required(remoteCluster),
    mode: oneOf(["bidirectional", "unicast"]),
    enable: shape<object>(without(MESH_ENABLE_OPTIONS, ...SHARED_KEYS)),
  },
  hints: { ...BESIDE_OPERATION.hints, ...RELEASE_NAME_HINTS },
  forms: { ...CLUSTER_FORMS, remote: REMOTE, readinessRules: JSON_TEXT },
  outputs: ["clusterNames"],

  remote: ({ remote }) => checkRemote(remote),

  async locate(clusters, options) {
    return { mode: options.mode ?? "bidirectional", ends: await findEnds(clusters, options) };
  },
  movedBy: ({ remote = {}, mode = "bidirectional", ...own }, link) => [
    ...releaseMovedBy(own, link.ends[0]),
    ...(releaseMovedBy(remote, link.ends[1]).length > 0 ? ["remote"] : []),
    ...(mode === link.mode ? [] : ["mode"]),
  ],
  claimsRefs: (link) =>
    sidesOf(link).map((side) => {
      const { name, namespace } = link.ends[side];
      const peer = link.ends[otherSide(side)].clusterName;
      return releaseClaimsRef({ name: `${name}.peer.${peer}`, namespace });
    }),

  async exists(job) {
    const found = await Promise.all(sidesOf(job.target).map((side) => peerEntries(job, side)));
    return found.flat().length > 0;
  },
  nameIfForeign: ({ target: { ends } }) =>
    printable(`connection between ${ends[0].clusterName} and ${ends[1].clusterName}`),
  apply: ({ clusters, options }) =>
    withDeadline(options, async (signal) => {
      const [own, remote] = [ciliumOf(clusters, options, 0), ciliumOf(clusters, options, 1)];
      if (options.enable) {
        const enabling = { ...editOptions(options, signal), ...options.enable };
        for (const { mesh } of [own, remote]) await retryingConflicts(() => mesh.enable(enabling));
      }
      await retryingConflicts(() => own.mesh.connect(remote, connectOptions(options, signal)));
      const ends = await findEnds(clusters, options);
      return { clusterNames: ends.map(({ clusterName }) => clusterName) };
    }),
  drift: ({ clusters, options }) =>
    withDeadline(options, (signal) => {
      const [own, remote] = [ciliumOf(clusters, options, 0), ciliumOf(clusters, options, 1)];
      return driftIn(
        own.mesh.connect(remote, { ...connectOptions(options, signal), dryRun: true }),
      );
    }),
  async remove(job, clusterIndex) {
    const side = clusterIndex === 0 ? 0 : 1;
    const names = await peerEntries(job, side);
    if (names.length === 0) return;
    const { mesh } = ciliumOf(job.clusters, job.options, side);
    await withDeadline(job.options, (signal) =>
      retryingConflicts(() =>
        mesh.disconnect(names, { ...editOptions(job.options, signal), mode: "unicast" }),
      ),
    );
  },
};

/** With a signal and no timeout, so that every attempt keeps to one deadline. */
function editOptions(options: Options, signal: AbortSignal): ReconfigureOptions {
  return { ...optionsFor(RECONFIGURE_OPTIONS, options), timeoutMs: undefined, signal };
}

function connectOptions(options: Options, signal: AbortSignal): MeshConnectOptions {
  return { ...optionsFor(MESH_CONNECT_OPTIONS, options), ...editOptions(options, signal) };
}

/**
 * Pulumi works on all the connections of a cluster at once, and each edits the same release. A
 * conflict means that another has finished, and a mesh has at most 511 clusters.
 */
function retryingConflicts(edit: () => Promise<unknown>): Promise<unknown> {
  return pRetry(edit, {
    retries: 511,
    minTimeout: 0,
    shouldRetry: ({ error }) => hasCode(error, "CONFLICT"),
  });
}

type Side = 0 | 1;

function sidesOf({ mode }: Link): Side[] {
  return mode === "unicast" ? [0] : [0, 1];
}

function otherSide(side: Side): Side {
  return side === 0 ? 1 : 0;
}

function checkRemote(remote: Options["remote"]): Options["remote"] {
  checkSource(remote);
  if (remote.kubeconfig ?? remote.kubeconfigPath ?? remote.context) return remote;
  throw new KubewrightError(
    "INVALID_OPTION",
    "remote names no cluster. Give it a kubeconfig, a kubeconfigPath or a context.",
  );
}

function ciliumOf([own, remote]: Clusters, options: Options, side: Side): Cilium {
  const [cluster, { namespace, release }] =
    side === 1 && remote ? [remote, options.remote] : [own, options];
  return new Cilium(cluster, { namespace, release });
}

function statusOf(clusters: Clusters, options: Options, side: Side): Promise<MeshStatus> {
  return ciliumOf(clusters, options, side).mesh.status({ timeoutMs: options.timeoutMs });
}

function findEnds(clusters: Clusters, options: Options): Promise<[End, End]> {
  return Promise.all([findEnd(clusters, options, 0), findEnd(clusters, options, 1)]);
}

async function findEnd(clusters: Clusters, options: Options, side: Side): Promise<End> {
  const release = releaseOf(side === 0 ? options : options.remote);
  const { cluster } = await statusOf(clusters, options, side);
  if (cluster) return { ...release, clusterName: cluster.name };
  throw new KubewrightError(
    "RELEASE_NOT_FOUND",
    `${side === 0 ? "This" : "The remote"} cluster has no Cilium release ` +
      `${release.namespace}/${release.name}. Make the connection depend on its CiliumInstall.`,
  );
}

/** The names under which one cluster lists the other, which may have changed its name since. */
async function peerEntries(job: MeshJob, side: Side): Promise<string[]> {
  const { clusters, options, target, outputs } = job;
  const other = otherSide(side);
  const names = [
    target.ends[other].clusterName,
    (outputs.clusterNames as string[] | undefined)?.[other],
  ];
  const { peers } = await statusOf(clusters, options, side);
  return peers.map(({ name }) => name).filter((name) => names.includes(name));
}
