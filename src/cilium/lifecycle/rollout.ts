import { type FieldRule, isWorkload, type PreviewOptions, type Run } from "../../apply/internal.js";
import { type Change, type KubeObject, KubewrightError } from "../../core/internal.js";
import {
  install,
  type InstallOptions,
  layerToObject,
  parseVersion,
  plan as planRelease,
  render,
  type Rendering,
  type RenderRequest,
} from "../../helm/internal.js";
import { fieldAt, formatRef } from "../../manifest/internal.js";
import { checkSafety } from "../guards/checks.js";
import type { CiliumInstallOptions } from "../options.js";
import type { CiliumPlan, CiliumResult } from "../results.js";
import { settingAt, type Values, wordAt } from "../values/tree.js";
import { configRef } from "../workloads/components.js";
import { isRestartDue, removeKeys, setRestartDue } from "../workloads/config-map.js";
import { restart } from "../workloads/restart.js";
import { afterChanges } from "./after-changes.js";
import { amended } from "./amend.js";
import { awsNodeStep, mendAwsNode, switchAwsNode } from "./aws-node.js";
import { type ConfigChange, judgeConfigChange } from "./config-change.js";
import type { Proposal } from "./proposal.js";
import { withSteadyCertificates } from "./renewal.js";
import { heldBack, leftBehind, withStamps } from "./stale-pods.js";
import { readStanding, type Site, type Standing, standingOf } from "./standing.js";

type RolloutOptions = CiliumInstallOptions & PreviewOptions;

/** Takes one proposal to the cluster, or says what that would do. */
export class Rollout {
  readonly #site: Site;
  readonly #run: Run;
  readonly #proposal: Proposal;
  readonly #options: RolloutOptions;
  readonly #config: Values;
  readonly #version: string;
  /** What the cluster may be running: a failed revision may have written all or nothing. */
  readonly #running: readonly Standing[];
  #objects: readonly KubeObject[] = [];
  #configChange: ConfigChange = { live: undefined, removals: [], isRepair: false };

  /** Throws UNSAFE_CHANGE. */
  constructor(site: Site, run: Run, proposal: Proposal, options: RolloutOptions) {
    this.#site = site;
    this.#run = run;
    this.#proposal = proposal;
    this.#options = options;
    this.#config = layerToObject(proposal.layer);
    this.#version = proposal.chart.metadata.version;
    const next = { version: this.#version, config: this.#config };
    const { basis, standing } = proposal;
    const deployed = basis?.deployed === standing?.revision ? undefined : basis?.deployed;
    this.#running = [standing, deployed && standingOf(deployed)].filter((each) => !!each);
    for (const before of this.#running) checkSafety(before, next, options);
    if (options.rollbackOnFailure && this.#waitsAfterHooks) {
      throw new KubewrightError(
        "INVALID_OPTION",
        "rollbackOnFailure cannot undo this rollout. Before 1.19, certificates of the method " +
          "cronJob are issued once the revision is complete, and only then can the pods start. " +
          "Leave the option out, or set the method to helm.",
      );
    }
  }

  get #waitsAfterHooks(): boolean {
    return this.#run.settings.waitForRollout && needsHookToStart(this.#version, this.#config);
  }

  /** Whether the call leaves a mark for the restart that follows it. */
  get #owesRestart(): boolean {
    const { isOperation, isRestartOwed = false } = this.#proposal;
    const isManual = isOperation && this.#options.restart === false;
    return isRestartOwed || (this.#configChange.isRepair && !isManual);
  }

  async plan(): Promise<CiliumPlan> {
    const [plan, awsNode] = await Promise.all([
      planRelease(this.#run.cluster, this.#helmOptions()),
      this.#proposal.basis ? this.#switchAwsNode(this.#run, { dryRun: true }) : [],
    ]);
    const ahead = [...awsNode, ...(await this.#removeKeys(this.#run, { dryRun: true }))];
    const changes = [...ahead, ...plan.changes];
    const { restarts, restartNeeded } = await this.#restartPods(changes, { dryRun: true });
    return {
      ...plan,
      changes: [...changes, ...restarts],
      hasChanges: plan.hasChanges || ahead.length > 0 || restarts.length > 0,
      version: this.#version,
      restartNeeded,
    };
  }

  async apply(): Promise<CiliumResult> {
    const { waiter, signal } = this.#run;
    const waitsAfterHooks = this.#waitsAfterHooks;
    const removals: Change[] = [];
    const awsNode: Change[] = [];
    const result = await install(this.#run.cluster, {
      ...this.#helmOptions(),
      ...(waitsAfterHooks && { waitForRollout: false }),
      beforeWrite: async (run) => {
        awsNode.push(...(await this.#switchAwsNode(run, { dryRun: false })));
        const { live } = this.#configChange;
        if (live && this.#owesRestart) await setRestartDue(run, live, true);
        removals.push(...(await this.#removeKeys(run, { dryRun: false })));
      },
    }).catch(async (error: unknown) => {
      if (awsNode.length > 0) await this.#settleAwsNode();
      throw error;
    });
    const changes = [...awsNode, ...removals, ...result.changes];
    if (waitsAfterHooks) {
      const workloads = result.changes.filter((c) => isWorkload(c.ref) && c.action !== "delete");
      const rollouts = workloads.map(({ ref }) => waiter.rollout(ref, { signal }));
      await afterChanges(changes, Promise.all(rollouts));
    }
    const restarting = this.#restartPods(changes, { dryRun: false });
    const { restarts, restartNeeded } = await afterChanges(changes, restarting);
    return { ...result, changes: [...changes, ...restarts], version: this.#version, restartNeeded };
  }

  #helmOptions(): InstallOptions {
    const { namespace, release } = this.#site;
    const { basis, standing, chart, layer, labels } = this.#proposal;
    const { rollbackOnFailure, sensitiveFields = [] } = this.#options;
    const withdrawn = Object.keys(standing?.labels ?? {}).map((key) => [key, null] as const);
    return {
      ...this.#options,
      // A rollback follows the deadline, so Helm has to tell that from the caller's signal.
      ...(!rollbackOnFailure && { signal: this.#run.signal, timeoutMs: Infinity }),
      sensitiveFields: [...sensitiveFields, ...bundleRules(this.#config)],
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
    const { basis, standing, isOperation } = this.#proposal;
    const onWarning = (message: string): void => {
      if (!isAboutOverride(message, this.#config)) request.onWarning?.(message);
    };
    const { cluster, signal } = this.#run;
    const isRunning = basis && (standing ?? this.#options.adopt);
    const [live, rendering] = await Promise.all([
      isRunning ? cluster.get(configRef(this.#site.namespace), { signal }) : undefined,
      render({ ...request, onWarning }),
    ]);
    this.#objects = rendering.objects;
    const next = { objects: rendering.objects, values: this.#config };
    this.#configChange = await judgeConfigChange(
      this.#run,
      this.#proposal,
      live,
      next,
      this.#options,
    );
    if (!basis || !standing) return rendering;
    const steady = await withSteadyCertificates(this.#run.cluster, request, rendering.objects);
    const timing = this.#options.restart !== false ? "now" : isOperation ? "manual" : "later";
    const stamp = String(basis.nextNumber);
    return amended(rendering, withStamps(standing.revision.objects(), steady, stamp, timing));
  }

  async #removeKeys(run: Run, options: { dryRun: boolean }): Promise<Change[]> {
    const { live, removals } = this.#configChange;
    return live ? removeKeys(run, live, removals, options) : [];
  }

  #switchAwsNode(run: Run, { dryRun }: { dryRun: boolean }): Promise<Change[]> {
    const { flavor, basis } = this.#proposal;
    const before = basis?.isInstalled ? this.#running.at(-1)?.config : undefined;
    return switchAwsNode(run, awsNodeStep(flavor, before, this.#config), dryRun);
  }

  /** After a failure, restores aws-node if no agents run, or if a rollback has brought chaining back. */
  async #settleAwsNode(): Promise<void> {
    await mendAwsNode(this.#site, async ({ signal }) => {
      const { standing } = await readStanding(this.#site, signal);
      return standing && awsNodeStep(this.#proposal.flavor, this.#config, standing.config);
    });
  }

  /** Rolls what the revision itself did not, as when it repaired a ConfigMap that was edited. */
  async #restartPods(
    changes: readonly Change[],
    { dryRun }: { dryRun: boolean },
  ): Promise<{ restarts: Change[]; restartNeeded: boolean }> {
    const { live } = this.#configChange;
    const stale = leftBehind(changes, isRestartDue(live));
    if (this.#options.restart === false) return { restarts: [], restartNeeded: stale.length > 0 };

    const restarts = await restart(this.#run, stale, { dryRun });
    if (live && !dryRun && (isRestartDue(live) || this.#owesRestart)) {
      await afterChanges(restarts, setRestartDue(this.#run, live, false));
    }
    const waiting = heldBack([...changes, ...restarts], this.#objects);
    for (const ref of dryRun ? [] : waiting) {
      const message = `The pods of ${formatRef(ref)} keep their old settings until you restart them.`;
      this.#run.cluster.emit({ type: "warning", message, ref });
    }
    return { restarts, restartNeeded: waiting.length > 0 };
  }
}

/** Before 1.19 a hook makes these certificates, and Helm runs it once the pods are ready. */
export function needsHookToStart(version: string, config: Values): boolean {
  const methods = ["hubble.tls.auto.method", "clustermesh.apiserver.tls.auto.method"];
  const minor = parseVersion(version)?.minor ?? 0n;
  return minor < 19n && methods.some((path) => settingAt(config, path) === "cronJob");
}

/** The bundle is the one place where the chart puts certificates outside a Secret. */
function bundleRules(config: Values): FieldRule[] {
  if (!wordAt(config, "tls.caBundle.content")) return [];
  const name = wordAt(config, "tls.caBundle.name") ?? "cilium-root-ca.crt";
  return [{ kind: "ConfigMap", name, paths: ["data"] }];
}

/** The chart overrides a setting by repeating its key, so that is nothing to warn of. */
function isAboutOverride(warning: string, { extraConfig }: Values): boolean {
  const [, key] = /\/cilium-configmap\.yaml .* the key "(.*)" is repeated/.exec(warning) ?? [];
  return key !== undefined && fieldAt(extraConfig, [key]) !== undefined;
}
