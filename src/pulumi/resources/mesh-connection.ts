import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import type { Run } from "../../apply/internal.js";
import {
  BESIDE_OPERATION,
  Cilium,
  CILIUM_OPTIONS,
  type CiliumOptions,
  MESH_CONNECT_OPTIONS,
  MESH_ENABLE_OPTIONS,
  type MeshConnectOptions,
  type MeshEnableOptions,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
  releaseOf,
} from "../../cilium/internal.js";
import {
  isRecord,
  KubewrightError,
  oneOf,
  optionError,
  printable,
  required,
  shape,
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
  SOURCE_KEYS,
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
import type { Adapter, Job, NamespacedName } from "../provider/adapter.js";
import { checkSource } from "../provider/session.js";
import { RELEASE_NAME_HINTS, releaseMovedBy } from "./cilium-install.js";
import { releaseClaimsRef } from "./release.js";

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
type Side = 0 | 1;

const OTHER_SIDE = [1, 0] as const;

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

const SHARED_KEYS = Object.keys(RECONFIGURE_OPTIONS) as (keyof ReconfigureOptions)[];

/** Each cluster holds its own direction of the link, so another resource may share just that one. */
export const meshConnectionAdapter: Adapter<Options, Link, readonly End[]> = {
  kind: "CiliumMeshConnection",
  table: {
    ...RESOURCE_OPTIONS,
    ...CILIUM_OPTIONS,
    ...without(MESH_CONNECT_OPTIONS, "signal", "dryRun", "resolveHost"),
    remote: required((value, name) => {
      remoteKeys(value, name);
      return checkRemote(value as Options["remote"]);
    }),
    mode: oneOf(["bidirectional", "unicast"]),
    enable: shape<object>(without(MESH_ENABLE_OPTIONS, ...SHARED_KEYS)),
  },
  hints: { ...BESIDE_OPERATION.hints, ...RELEASE_NAME_HINTS },
  forms: { ...CLUSTER_FORMS, remote: REMOTE, readinessRules: JSON_TEXT },
  outputs: ["clusterNames"],

  remote: ({ remote }) => checkRemote(remote),

  locate: async (run, job) => ({
    mode: job.options.mode ?? "bidirectional",
    ends: await findEnds(run, job),
  }),
  movedBy: ({ remote = {}, mode = "bidirectional", ...own }, link) => [
    ...releaseMovedBy(own, link.ends[0]),
    ...(releaseMovedBy(remote, link.ends[1]).length > 0 ? ["remote"] : []),
    ...(mode === link.mode ? [] : ["mode"]),
  ],
  claimsRefs: (link) =>
    sidesOf(link).map((side) => {
      const { name, namespace } = link.ends[side];
      const peer = link.ends[OTHER_SIDE[side]].clusterName;
      return releaseClaimsRef({ name: `${name}.peer.${peer}`, namespace });
    }),

  async exists(run, job) {
    const found = await Promise.all(sidesOf(job.target).map((side) => peerEntries(run, job, side)));
    return found.flat().length > 0;
  },
  nameIfForeign: ({ target: { ends } }) =>
    printable(`connection between ${ends[0].clusterName} and ${ends[1].clusterName}`),

  step({ signal }, job) {
    const { options } = job;
    const [own, remote] = [ciliumOf(job, 0), ciliumOf(job, 1)];
    const connecting = { ...optionsFor(MESH_CONNECT_OPTIONS, options), signal };
    const enabling = { ...optionsFor(RECONFIGURE_OPTIONS, options), ...options.enable, signal };
    return {
      plan: () => own.mesh.connect(remote, { ...connecting, dryRun: true }),
      async apply(run) {
        if (options.enable) for (const { mesh } of [own, remote]) await mesh.enable(enabling);
        await own.mesh.connect(remote, connecting);
        return findEnds(run, job);
      },
    };
  },
  outputsOf: (ends) => ({ clusterNames: ends.map(({ clusterName }) => clusterName) }),
  async destroy(run, job, clusterIndex) {
    const side = clusterIndex === 0 ? 0 : 1;
    const names = await peerEntries(run, job, side);
    if (names.length === 0) return;
    const options = { ...optionsFor(RECONFIGURE_OPTIONS, job.options), signal: run.signal };
    await ciliumOf(job, side).mesh.disconnect(names, { ...options, mode: "unicast" });
  },
};

function sidesOf({ mode }: Link): Side[] {
  return mode === "unicast" ? [0] : [0, 1];
}

function checkRemote(remote: Options["remote"]): Options["remote"] {
  checkSource(remote);
  if (SOURCE_KEYS.some((key) => remote[key])) return remote;
  throw optionError(
    "remote names no cluster. Give it a kubeconfig, a kubeconfigPath or a context.",
  );
}

function ciliumOf({ clusters: [own, remote], options }: Job<Options>, side: Side): Cilium {
  const [cluster, { namespace, release }] =
    side === 1 && remote ? [remote, options.remote] : [own, options];
  return new Cilium(cluster, { namespace, release });
}

function findEnds(run: Run, job: Job<Options>): Promise<[End, End]> {
  return Promise.all([findEnd(run, job, 0), findEnd(run, job, 1)]);
}

async function findEnd(run: Run, job: Job<Options>, side: Side): Promise<End> {
  const release = releaseOf(side === 0 ? job.options : job.options.remote);
  const { cluster } = await ciliumOf(job, side).mesh.status({
    signal: run.signal,
    askAgents: false,
  });
  if (cluster) return { ...release, clusterName: cluster.name };
  throw new KubewrightError(
    "RELEASE_NOT_FOUND",
    `${side === 0 ? "This" : "The remote"} cluster has no Cilium release ` +
      `${release.namespace}/${release.name}. Make the connection depend on its CiliumInstall.`,
  );
}

/** The names under which one cluster lists the other, which may have changed its name since. */
async function peerEntries(run: Run, job: Job<Options, Link>, side: Side): Promise<string[]> {
  const other = OTHER_SIDE[side];
  const lastNames = job.outputs.clusterNames as string[] | undefined;
  const names = [job.target.ends[other].clusterName, lastNames?.[other]];
  const { peers } = await ciliumOf(job, side).mesh.status({ signal: run.signal, askAgents: false });
  return peers.map(({ name }) => name).filter((name) => names.includes(name));
}
