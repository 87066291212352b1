import type { PreviewOptions } from "../../apply/options.js";
import { isWorkload } from "../../apply/order.js";
import { type Run, withRun } from "../../apply/run.js";
import type { Change } from "../../core/change.js";
import { messageOf } from "../../core/error.js";
import type { KubeObject, ObjectRef } from "../../core/object.js";
import { Helm } from "../../helm/helm.js";
import type { InstallOptions } from "../../helm/release/options.js";
import { render, type Rendering, type RenderRequest } from "../../helm/render/render.js";
import { parseVersion } from "../../helm/semver/version.js";
import { layerToObject } from "../../helm/values/layer.js";
import { formatRef, identityOf } from "../../manifest/ref.js";
import { workloadRef } from "../operations/components.js";
import { AWS_NODE, park, restore } from "../operations/park.js";
import { restart } from "../operations/restart.js";
import type { CiliumInstallOptions } from "../options.js";
import type { CiliumPlan, CiliumResult } from "../results.js";
import { chainsToAws } from "../values/mode.js";
import { settingAt, type Values } from "../values/tree.js";
import { afterChanges } from "./after-changes.js";
import { amended } from "./amend.js";
import { checkSafety } from "./guards.js";
import type { Proposal } from "./proposal.js";
import { withSteadyCertificates } from "./renewal.js";
import { heldBack, leftBehind, withStamps } from "./stale-pods.js";
import type { Site } from "./standing.js";

type RolloutOptions = CiliumInstallOptions & PreviewOptions;

const RESTORE_TIMEOUT_MS = 10_000;

/** Takes one proposal to the cluster, or says what that would do. */
export class Rollout {
  readonly #site: Site;
  readonly #run: Run;
  readonly #proposal: Proposal;
  readonly #options: RolloutOptions;
  readonly #config: Values;
  readonly #version: string;
  #objects: readonly KubeObject[] = [];

  /** Throws UNSAFE_CHANGE. */
  constructor(site: Site, run: Run, proposal: Proposal, options: RolloutOptions) {
    this.#site = site;
    this.#run = run;
    this.#proposal = proposal;
    this.#options = options;
    this.#config = layerToObject(proposal.layer);
    this.#version = proposal.chart.metadata.version;
    const next = { version: this.#version, config: this.#config };
    if (proposal.standing) checkSafety(proposal.standing, next, options);
  }

  async plan(): Promise<CiliumPlan> {
    const [plan, awsNode] = await Promise.all([
      new Helm(this.#site.cluster).plan(this.#helmOptions()),
      this.#proposal.basis ? this.#switchAwsNode(this.#run, { dryRun: true }) : [],
    ]);
    const { restarts, restartNeeded } = await this.#restartPods(plan.changes, { dryRun: true });
    return {
      ...plan,
      changes: [...awsNode, ...plan.changes, ...restarts],
      hasChanges: plan.hasChanges || awsNode.length > 0,
      version: this.#version,
      restartNeeded,
    };
  }

  async apply(): Promise<CiliumResult> {
    const { settings, waiter, signal } = this.#run;
    const waitsAfterHooks = settings.waitForRollout && this.#needsHookToStart();
    const awsNode: Change[] = [];
    const result = await new Helm(this.#site.cluster)
      .install({
        ...this.#helmOptions(),
        ...(waitsAfterHooks && { waitForRollout: false }),
        beforeWrite: async (run) => {
          awsNode.push(...(await this.#switchAwsNode(run, { dryRun: false })));
        },
      })
      .catch(async (error: unknown) => {
        if (awsNode.length > 0) await this.#keepSomeNetwork();
        throw error;
      });
    const changes = [...awsNode, ...result.changes];
    if (waitsAfterHooks) {
      const workloads = result.changes.filter((c) => isWorkload(c.ref) && c.action !== "delete");
      const rollouts = workloads.map(({ ref }) => waiter.rollout(ref, { signal }));
      await afterChanges(changes, Promise.all(rollouts));
    }
    const restarting = this.#restartPods(result.changes, { dryRun: false });
    const { restarts, restartNeeded } = await afterChanges(changes, restarting);
    return { ...result, changes: [...changes, ...restarts], version: this.#version, restartNeeded };
  }

  #helmOptions(): InstallOptions {
    const { namespace, release } = this.#site;
    const { basis, standing, chart, layer, labels } = this.#proposal;
    const { rollbackOnFailure } = this.#options;
    const withdrawn = Object.keys(standing?.labels ?? {}).map((key) => [key, null] as const);
    return {
      ...this.#options,
      // A rollback follows the deadline, so Helm has to tell that from the caller's signal.
      ...(!rollbackOnFailure && { signal: this.#run.signal, timeoutMs: Infinity }),
      name: release,
      namespace,
      chart,
      layer,
      basis,
      labels: { ...Object.fromEntries(withdrawn), ...labels },
      render: (request) => this.#render(request),
    };
  }

  async #render(request: RenderRequest): Promise<Rendering> {
    const { basis, standing } = this.#proposal;
    const rendering = await render(request);
    this.#objects = rendering.objects;
    if (!basis || !standing) return rendering;
    const steady = await withSteadyCertificates(this.#site.cluster, request, rendering.objects);
    const stamp = this.#options.restart === false ? undefined : String(basis.nextNumber);
    return amended(rendering, withStamps(standing.revision.objects(), steady, stamp));
  }

  /** Two plugins would fight over the nodes' addresses, unless Cilium is chained to Amazon's. */
  async #switchAwsNode(run: Run, options: { dryRun: boolean }): Promise<Change[]> {
    const { flavor, standing } = this.#proposal;
    const isChained = chainsToAws(this.#config);
    if (flavor !== "EKS" && (!standing || chainsToAws(standing.config) === isChained)) return [];
    const change = await (isChained ? restore : park)(run, AWS_NODE, options);
    return change?.action === "update" ? [change] : [];
  }

  /** Brings back aws-node if a failure has left no agents. The call's own deadline may be past. */
  async #keepSomeNetwork(): Promise<void> {
    const { cluster, namespace } = this.#site;
    await withRun(cluster, { timeoutMs: RESTORE_TIMEOUT_MS }, async (run) => {
      const agents = await cluster.get(workloadRef("agent", namespace), { signal: run.signal });
      if (!agents) await restore(run, AWS_NODE);
    }).catch((error: unknown) => {
      const message = `aws-node is still parked. Install again, or uninstall. ${messageOf(error)}`;
      cluster.emit({ type: "warning", message, ref: AWS_NODE.ref });
    });
  }

  /** Rolls what the revision itself did not, as when it repaired a ConfigMap that was edited. */
  async #restartPods(
    changes: readonly Change[],
    { dryRun }: { dryRun: boolean },
  ): Promise<{ restarts: Change[]; restartNeeded: boolean }> {
    const stale = leftBehind(changes);
    if (this.#options.restart === false) return { restarts: [], restartNeeded: stale.length > 0 };

    const skip = (ref: ObjectRef): boolean => !stale.map(identityOf).includes(identityOf(ref));
    const restarts = await restart(this.#run, this.#site.namespace, { dryRun, skip });
    const rolled = restarts.map(({ ref }) => identityOf(ref));
    const waiting = [
      ...stale.filter((ref) => !rolled.includes(identityOf(ref))),
      ...heldBack([...changes, ...restarts], this.#objects),
    ];
    for (const ref of dryRun ? [] : waiting) {
      const message = `The pods of ${formatRef(ref)} keep their old settings until you restart them.`;
      this.#site.cluster.emit({ type: "warning", message, ref });
    }
    return { restarts, restartNeeded: waiting.length > 0 };
  }

  /** Before 1.19 a hook makes these certificates, and Helm runs it once the pods are ready. */
  #needsHookToStart(): boolean {
    const methods = ["hubble.tls.auto.method", "clustermesh.apiserver.tls.auto.method"];
    const minor = parseVersion(this.#version)?.minor ?? 0n;
    return minor < 19n && methods.some((path) => settingAt(this.#config, path) === "cronJob");
  }
}
