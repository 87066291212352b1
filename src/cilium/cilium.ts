import type { RemovalOptions } from "../apply/options.js";
import { withRun } from "../apply/run.js";
import { checkNamespace } from "../apply/settings.js";
import type { Cluster } from "../cluster.js";
import type { UninstallResult } from "../helm/release/results.js";
import { checkReleaseName } from "../helm/render/render.js";
import { Installation } from "./installation.js";
import { proposeInstall, proposeUpgrade, proposeValues } from "./lifecycle/proposal.js";
import { Rollout } from "./lifecycle/rollout.js";
import { readLasting } from "./lifecycle/standing.js";
import { uninstall } from "./lifecycle/uninstall.js";
import { Config } from "./operations/config.js";
import { Hubble } from "./operations/hubble.js";
import { KubeProxy } from "./operations/kube-proxy.js";
import { Mesh } from "./operations/mesh/mesh.js";
import { readStatus } from "./operations/status/read.js";
import type { CiliumStatus, StatusOptions } from "./operations/status/status.js";
import {
  checkOptions,
  type CiliumInstallOptions,
  type CiliumOptions,
  type CiliumPlanOptions,
  type CiliumUpgradeOptions,
  type CiliumValuesOptions,
  releaseOf,
} from "./options.js";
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

  /** Nothing is read or dialled before the first call. */
  constructor(cluster: Cluster, options: CiliumOptions = {}) {
    const { name: release, namespace } = releaseOf(options);
    checkNamespace("namespace", namespace);
    checkReleaseName(release);
    this.#installation = new Installation(cluster, namespace, release);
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
    return (await this.explain(options)).values;
  }

  /** The same as `values`, with the flavor, the datapath mode and the reason for each choice. */
  explain(options: CiliumValuesOptions = {}): Promise<ExplainedValues> {
    const site = this.#installation;
    return withRun(site.cluster, options, async (run) => {
      checkOptions(options);
      return (await proposeValues(run, options, readLasting(site, run.signal))).explained;
    });
  }

  /**
   * Installs Cilium, or brings the release to these options, and waits until it is ready. A value
   * that is no longer stated goes away. What was detected, and what `hubble`, `config` and `mesh`
   * set, stays.
   */
  install(options: CiliumInstallOptions = {}): Promise<CiliumResult> {
    return this.#with({ ...options, operation: "install" }, (rollout) => rollout.apply());
  }

  /** Lays the given values over the stored ones. The version stays unless another is named. */
  upgrade(options: CiliumUpgradeOptions = {}): Promise<CiliumResult> {
    return this.#with({ ...options, operation: "upgrade" }, (rollout) => rollout.apply());
  }

  /** Says what `install`, or `upgrade`, would do with the same options, and writes nothing. */
  plan(options: CiliumPlanOptions = {}): Promise<CiliumPlan> {
    return this.#with(options, (rollout) => rollout.plan());
  }

  /**
   * Removes the release, takes Cilium's annotations off the nodes, and restores `aws-node`. It
   * succeeds if there is nothing to remove. Cilium's CRDs and its files on the nodes stay.
   */
  uninstall(options: RemovalOptions = {}): Promise<UninstallResult> {
    return uninstall(this.#installation, options);
  }

  /** How Cilium is doing. That it is not installed is a result, and not an error. */
  status(options: StatusOptions = {}): Promise<CiliumStatus> {
    return readStatus(this.#installation, options);
  }

  #with<T>(options: CiliumPlanOptions, task: (rollout: Rollout) => Promise<T>): Promise<T> {
    const site = this.#installation;
    return withRun(site.cluster, options, async (run) => {
      checkOptions(options);
      const propose = options.operation === "upgrade" ? proposeUpgrade : proposeInstall;
      return task(new Rollout(site, run, await propose(site, run, options), options));
    });
  }
}
