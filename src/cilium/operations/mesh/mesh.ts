import type { Run } from "../../../apply/internal.js";
import {
  CALL_OPTIONS,
  type CallOptions,
  isRecord,
  optionError,
  type OtherKeys,
  parseOptions,
  withDeadline,
} from "../../../core/internal.js";
import { formatRef, listAt, textAt } from "../../../manifest/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { CILIUM_CALL_HINTS } from "../../options.js";
import { isInMesh } from "../../values/origins.js";
import { meshServiceRef, workloadRef } from "../../workloads/components.js";
import { unanswered } from "../agents/findings.js";
import { flavorOf, learnDecrypted } from "../installed.js";
import {
  BESIDE_OPERATION,
  type Edit,
  operate,
  type OperationResult,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
  withCall,
} from "../operation.js";
import { pollUntilClear } from "../poll.js";
import { warningIfForbidden } from "../status/allowed.js";
import { absentComponent, readComponent } from "../status/component.js";
import { connectClusters, disconnectClusters } from "./connect.js";
import { askAboutPeers } from "./connections.js";
import { readEndpoint } from "./endpoint.js";
import { linksOf, type Member, readMember } from "./member.js";
import {
  type CiliumCa,
  MESH_CONNECT_OPTIONS,
  MESH_DISCONNECT_OPTIONS,
  MESH_ENABLE_OPTIONS,
  MESH_LINK_OPTIONS,
  MESH_STATUS_OPTIONS,
  type MeshConnectOptions,
  type MeshDisconnectOptions,
  type MeshEnableOptions,
  type MeshLinkOptions,
  type MeshResult,
  type MeshStatus,
  type MeshStatusOptions,
} from "./options.js";
import { NO_CLIENT_CERTIFICATE, readCa, readCredentials } from "./trust.js";
import {
  peersOf,
  usesApiServer,
  withMeshDisabled,
  withMeshEnabled,
  WITHOUT_INTERNAL_BALANCER,
} from "./values.js";

/** The `Cilium` of another cluster, which has its own credentials, namespace and release name. */
export interface MeshRemote {
  /** Its side of the mesh. */
  readonly mesh: Mesh;
}

const BESIDE_LINK: OtherKeys = { ...BESIDE_OPERATION, siblings: MESH_CONNECT_OPTIONS };
const BESIDE_READ: OtherKeys = { hints: CILIUM_CALL_HINTS };

/** Joins clusters in a Cluster Mesh, and parts them. */
export class Mesh {
  readonly #installation: Installation;

  /** @internal */
  constructor(installation: Installation) {
    this.#installation = installation;
  }

  /** Starts the mesh's API server, and waits until it is ready and has an address. */
  async enable(options: MeshEnableOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("mesh.enable", options, MESH_ENABLE_OPTIONS, BESIDE_OPERATION);
    const { namespace } = this.#installation;
    return operate(this.#installation, parsed, async (operation) => {
      const edit: Edit = async (config, current) =>
        withMeshEnabled(config, await flavorOf(operation.run, current), parsed);
      await operation.edit(edit, { stated: parsed.publicAddress ? WITHOUT_INTERNAL_BALANCER : {} });
      await operation.waitForRollout([workloadRef("mesh", namespace), meshServiceRef(namespace)]);
    });
  }

  /** Removes the mesh's API server and forgets all peers. The peers are not told. */
  async disable(options: ReconfigureOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("mesh.disable", options, RECONFIGURE_OPTIONS, BESIDE_OPERATION);
    return operate(this.#installation, parsed, async (operation) => {
      let peers: string[] = [];
      await operation.edit((config) => {
        peers = peersOf(config).map(({ name }) => name);
        return withMeshDisabled(config);
      });
      if (peers.length > 0) {
        operation.warn(
          `These clusters may still have this one as a peer: ${peers.join(", ")}. Call mesh.disconnect on them.`,
        );
      }
      await operation.waitForRollout();
    });
  }

  /**
   * Makes peers of this cluster and the remotes. Every check is made on every cluster before any
   * is written to, and `MESH_CHECK_FAILED` lists all that is wrong.
   */
  async connect(
    remotes: MeshRemote | readonly MeshRemote[],
    options: MeshConnectOptions = {},
  ): Promise<MeshResult> {
    const parsed = parseOptions("mesh.connect", options, MESH_CONNECT_OPTIONS, BESIDE_OPERATION);
    const clusters = [this.#installation, ...listOf(remotes).map(Mesh.#installationOf)];
    return withCall(this.#installation, parsed, (local) =>
      connectClusters(local, clusters, parsed),
    );
  }

  /** Undoes `connect` in the same mode. Give the name of a remote that can no longer be reached. */
  async disconnect(
    remotes: MeshRemote | string | readonly (MeshRemote | string)[],
    options: MeshDisconnectOptions = {},
  ): Promise<MeshResult> {
    const parsed = parseOptions("mesh.disconnect", options, MESH_DISCONNECT_OPTIONS, BESIDE_LINK);
    const others = listOf(remotes).map((remote) =>
      typeof remote === "string" ? remote : Mesh.#installationOf(remote),
    );
    return withCall(this.#installation, parsed, (local) =>
      disconnectClusters(local, [this.#installation, ...others], parsed),
    );
  }

  /** Whether each cluster has the peers that `connect` would give it. Addresses are not compared. */
  async isConnected(
    remotes: MeshRemote | readonly MeshRemote[],
    options: MeshLinkOptions = {},
  ): Promise<boolean> {
    const parsed = parseOptions("mesh.isConnected", options, MESH_LINK_OPTIONS, BESIDE_LINK);
    const clusters = [this.#installation, ...listOf(remotes).map(Mesh.#installationOf)];
    return withDeadline(parsed, async (signal) => {
      const members = await Promise.all(clusters.map((each) => readMember(each, signal)));
      if (!members.every((member) => member !== undefined)) return false;
      return linksOf(members, parsed.mode).every(({ from, to }) => {
        const peers = peersOf(from.installed.config).filter(({ enabled }) => enabled);
        return to.every(({ name }) => peers.some((peer) => peer.name === name));
      });
    });
  }

  /** This cluster's side of the mesh. With no mesh or no Cilium, `enabled` is false. */
  async status(options: MeshStatusOptions = {}): Promise<MeshStatus> {
    const parsed = parseOptions("mesh.status", options, MESH_STATUS_OPTIONS, BESIDE_READ);
    return withCall(this.#installation, parsed, ({ run, installation }) => {
      const read = (): Promise<MeshStatus> => readMeshStatus(run, installation, parsed);
      if (!parsed.wait) return read();
      return pollUntilClear(run, {
        subject: "the mesh",
        ref: workloadRef("mesh", installation.namespace),
        read,
        obstacles: ({ enabled, errors, unchecked }) =>
          enabled ? [...errors, ...unanswered(unchecked)] : ["it is not enabled"],
      });
    });
  }

  /** This cluster's CA, with its private key, to pass as `tls.ca` when installing another. */
  async readCa(options: CallOptions = {}): Promise<CiliumCa> {
    const parsed = parseOptions("mesh.readCa", options, CALL_OPTIONS, BESIDE_READ);
    return withDeadline(parsed, (signal) => readCa(this.#installation, signal));
  }

  static #installationOf(remote: unknown): Installation {
    if (isRecord(remote) && remote["mesh"] instanceof Mesh) return remote["mesh"].#installation;
    throw optionError(
      "A remote must be a Cilium object. For a context, pass new Cilium(connect({ context })).",
    );
  }
}

function listOf<T>(remotes: T | readonly T[]): T[] {
  const list = [remotes].flat() as T[];
  if (list.length > 0) return list;
  throw optionError("The list of remotes is empty. Name at least one.");
}

type ServerStatus = Pick<MeshStatus, "endpoint" | "kvStoreMesh" | "errors" | "warnings">;

const NO_SERVER: ServerStatus = { kvStoreMesh: false, errors: [], warnings: [] };

const NOT_READY = { ready: false, healthy: false, connections: [], unchecked: [] };

async function readMeshStatus(
  run: Run,
  installation: Installation,
  options: MeshStatusOptions,
): Promise<MeshStatus> {
  const { signal } = run;
  const member = await readMember(installation, signal);
  if (!member) return { enabled: false, peers: [], ...NOT_READY, ...NO_SERVER };
  const { name, id, maxClusters, installed } = member;
  const { config } = installed;
  const enabled = isInMesh(config);
  const server = usesApiServer(config) ? await readServer(installation, member, signal) : NO_SERVER;
  const observed = {
    enabled,
    cluster: { name, id, maxClusters },
    peers: peersOf(config),
    ...server,
  };
  // A wait leaves the agents alone while something else is in its way.
  if (!enabled || (options.wait && server.errors.length > 0)) return { ...observed, ...NOT_READY };

  learnDecrypted(run, installed);
  const asked = await askAboutPeers(run, installation.namespace, observed, options);
  const errors = [...server.errors, ...asked.errors];
  const ready = errors.length === 0 && unanswered(asked.unchecked).length === 0;
  return { ...observed, ...asked, errors, ready, healthy: ready && asked.unchecked.length === 0 };
}

/** With identities in an etcd of the user's own, peers go there and the chart makes no Service. */
function servesPeers({ settings }: Member): boolean {
  return (settings["identity-allocation-mode"] ?? "crd") === "crd";
}

async function readServer(
  installation: Installation,
  member: Member,
  signal: AbortSignal,
): Promise<ServerStatus> {
  const ref = workloadRef("mesh", installation.namespace);
  const warnings: string[] = [];
  const [deployment, found, endpoint, credentials] = await Promise.all([
    installation.cluster.get(ref, { signal }),
    readComponent(installation, "mesh", signal, warningIfForbidden(warnings)),
    servesPeers(member) ? readEndpoint(installation, signal) : undefined,
    readCredentials(installation, signal),
  ]);
  const component = found?.status ?? absentComponent(ref, true);
  const about = (text: string): string => `${formatRef(ref)}: ${text}`;
  const errors = component.errors.map(about);
  if (endpoint && "problem" in endpoint) errors.push(endpoint.problem);
  warnings.push(...component.warnings.map(about));
  if (endpoint && !credentials.hasClientCertificate) warnings.push(NO_CLIENT_CERTIFICATE);
  const containers = listAt(deployment, "spec", "template", "spec", "containers");
  return {
    ...(endpoint && "addresses" in endpoint && { endpoint }),
    kvStoreMesh: containers.some((container) => textAt(container, "name") === "kvstoremesh"),
    errors,
    warnings,
  };
}
