import {
  applyStep,
  destroyStep,
  planDestroyStep,
  planStep,
  SAVED_PLAN_OPTION,
  type SavedPlanOption,
  withRun,
} from "../apply/internal.js";
import { type Cluster, clusterOf } from "../cluster.js";
import { CALL_OPTIONS, type CallOptions, parseOptions } from "../core/internal.js";
import { History, type UninstallPlan, type UninstallResult } from "../helm/internal.js";
import { currentIn, type Installation, toOwner } from "./lifecycle/current.js";
import { prepareValues } from "./lifecycle/proposal.js";
import { ciliumRemoval, ciliumStep } from "./lifecycle/step.js";
import { Config } from "./operations/config.js";
import { type EncryptionStatus, readEncryption } from "./operations/encryption.js";
import { Hubble } from "./operations/hubble.js";
import { KubeProxy } from "./operations/kube-proxy.js";
import { Mesh } from "./operations/mesh/mesh.js";
import type { CiliumStatus } from "./operations/status/result.js";
import { readStatus, STATUS_OPTIONS, type StatusOptions } from "./operations/status/status.js";
import {
  BESIDE_INSTALL,
  BESIDE_UNINSTALL,
  BESIDE_UPGRADE,
  CILIUM_CALL_HINTS,
  CILIUM_HINTS,
  CILIUM_INSTALL_HINTS,
  CILIUM_INSTALL_OPTIONS,
  CILIUM_OPTIONS,
  CILIUM_PLAN_OPTIONS,
  CILIUM_UNINSTALL_OPTIONS,
  CILIUM_UPGRADE_OPTIONS,
  CILIUM_VALUES_OPTIONS,
  type CiliumInstallOptions,
  type CiliumOptions,
  type CiliumPlanOptions,
  type CiliumUninstallOptions,
  type CiliumUpgradeOptions,
  type CiliumValuesOptions,
  releaseOf,
} from "./options.js";
import {
  BESIDE_PREFLIGHT,
  PREFLIGHT_OPTIONS,
  type PreflightOptions,
  type PreflightResult,
} from "./preflight/options.js";
import { preflight } from "./preflight/preflight.js";
import type { CiliumPlan, CiliumResult, ExplainedValues } from "./results.js";

/** Installs and operates Cilium on one cluster, as a release that helm and cilium-cli can read. */
export class Cilium {
  /** Hubble's relay and UI. */
  readonly hubble: Hubble;
  /** The agents' settings. */
  readonly config: Config;
  /** Cluster Mesh. */
  readonly mesh: Mesh;
  /** The cluster's kube-proxy, which Cilium can replace. */
  readonly kubeProxy: KubeProxy;
  readonly #installation: Installation;
  readonly #release: CiliumOptions;

  /** Nothing is read or dialled before the first call. */
  constructor(cluster: Cluster, options: CiliumOptions = {}) {
    const parsed = parseOptions("new Cilium", options, CILIUM_OPTIONS, { hints: CILIUM_HINTS });
    const { name: release, namespace } = releaseOf(parsed);
    const isNamed = parsed.release !== undefined;
    this.#installation = { cluster: clusterOf("new Cilium", cluster), namespace, release, isNamed };
    this.#release = { namespace, release };
    this.hubble = new Hubble(this.#installation);
    this.config = new Config(this.#installation);
    this.mesh = new Mesh(this.#installation);
    this.kubeProxy = new KubeProxy(this.#installation);
  }

  /**
   * The values that `install` would store: yours, over those that suit the cluster. It loads no
   * chart and writes nothing. Secrets among them are not masked.
   */
  async values(options: CiliumValuesOptions = {}): Promise<Record<string, unknown>> {
    return (await this.#explain("Cilium.values", options)).values;
  }

  /** The same as `values`, with the flavor, the datapath mode and the reason for each choice. */
  explain(options: CiliumValuesOptions = {}): Promise<ExplainedValues> {
    return this.#explain("Cilium.explain", options);
  }

  /**
   * Installs Cilium, or brings the release to these options, and waits until it is ready. A value
   * that you no longer state goes away. What was detected stays, as does what `hubble`, `config`,
   * `mesh` or another tool set.
   */
  async install(options: CiliumInstallOptions & SavedPlanOption = {}): Promise<CiliumResult> {
    const table = { ...CILIUM_INSTALL_OPTIONS, ...SAVED_PLAN_OPTION };
    const parsed = parseOptions<typeof options>("Cilium.install", options, table, BESIDE_INSTALL);
    const step = ciliumStep({ ...parsed, ...this.#release });
    return applyStep(this.#installation.cluster, parsed, step);
  }

  /** Lays the given values over the stored ones. The version stays unless another is named. */
  async upgrade(options: CiliumUpgradeOptions & SavedPlanOption = {}): Promise<CiliumResult> {
    const table = { ...CILIUM_UPGRADE_OPTIONS, ...SAVED_PLAN_OPTION };
    const parsed = parseOptions<typeof options>("Cilium.upgrade", options, table, BESIDE_UPGRADE);
    const step = ciliumStep({ ...parsed, ...this.#release, operation: "upgrade" });
    return applyStep(this.#installation.cluster, parsed, step);
  }

  /**
   * Runs the pre-flight check of Cilium's upgrade guide: the nodes pull the new images, and the new
   * version validates the network policies. It leaves the release alone, and removes what it made.
   */
  async preflight(options: PreflightOptions = {}): Promise<PreflightResult> {
    const parsed = parseOptions("Cilium.preflight", options, PREFLIGHT_OPTIONS, BESIDE_PREFLIGHT);
    return preflight(this.#installation, parsed);
  }

  /** Says what `install`, or `upgrade`, would do with the same options, and writes nothing. */
  async plan(options: CiliumPlanOptions = {}): Promise<CiliumPlan> {
    const otherKeys = { siblings: SAVED_PLAN_OPTION, hints: CILIUM_INSTALL_HINTS };
    const parsed = parseOptions("Cilium.plan", options, CILIUM_PLAN_OPTIONS, otherKeys);
    if (parsed.operation === "upgrade") {
      // What the upgrade would refuse, its plan refuses too.
      parseOptions("Cilium.upgrade", parsed, CILIUM_UPGRADE_OPTIONS, BESIDE_UPGRADE);
    }
    const step = ciliumStep({ ...parsed, ...this.#release });
    return planStep(this.#installation.cluster, parsed, step);
  }

  /**
   * Removes the release, takes Cilium's annotations off the nodes, and restores `aws-node`. It
   * succeeds if there is nothing to remove. Cilium's CRDs and its files on the nodes stay.
   */
  async uninstall(
    options: CiliumUninstallOptions & SavedPlanOption = {},
  ): Promise<UninstallResult> {
    const parsed = parseUninstall("Cilium.uninstall", options);
    const step = ciliumRemoval({ ...parsed, ...this.#release });
    return destroyStep(this.#installation.cluster, parsed, step);
  }

  /** Says what `uninstall` would delete, keep and restore, and writes nothing. */
  async planUninstall(options: CiliumUninstallOptions = {}): Promise<UninstallPlan> {
    const parsed = parseUninstall("Cilium.planUninstall", options);
    const step = ciliumRemoval({ ...parsed, ...this.#release });
    return planDestroyStep(this.#installation.cluster, parsed, step);
  }

  /** How Cilium is doing, by its workloads and its agents' own word. Not installed is no error. */
  async status(options: StatusOptions = {}): Promise<CiliumStatus> {
    const parsed = parseOptions("Cilium.status", options, STATUS_OPTIONS, {
      hints: CILIUM_CALL_HINTS,
    });
    return readStatus(this.#installation, parsed);
  }

  /** Asks each agent how it encrypts. */
  async encryptionStatus(options: CallOptions = {}): Promise<EncryptionStatus> {
    const parsed = parseOptions("Cilium.encryptionStatus", options, CALL_OPTIONS, {
      hints: CILIUM_CALL_HINTS,
    });
    return readEncryption(this.#installation, parsed);
  }

  async #explain(call: string, given: CiliumValuesOptions): Promise<ExplainedValues> {
    const options = parseOptions(call, given, CILIUM_VALUES_OPTIONS, BESIDE_INSTALL);
    const installation = this.#installation;
    return withRun(installation.cluster, options, async (run) => {
      const [history, valuesFor] = await Promise.all([
        History.readLasting(run.cluster, toOwner(installation), run.signal),
        prepareValues(run, options),
      ]);
      return (await valuesFor(currentIn(history))).explained;
    });
  }
}

function parseUninstall(call: string, options: unknown): CiliumUninstallOptions & SavedPlanOption {
  const table = { ...CILIUM_UNINSTALL_OPTIONS, ...SAVED_PLAN_OPTION };
  return parseOptions<CiliumUninstallOptions & SavedPlanOption>(
    call,
    options,
    table,
    BESIDE_UNINSTALL,
  );
}
