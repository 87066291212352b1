import {
  type FieldPatch,
  type FieldRule,
  isWorkload,
  type Run,
  sendPatch,
} from "../../apply/internal.js";
import { type Change, type KubeObject, KubewrightError } from "../../core/internal.js";
import {
  type Chart,
  type Layer,
  layerToObject,
  parseVersion,
  type Proposal,
  type Transform,
  withObjects,
} from "../../helm/internal.js";
import { fieldAt, formatRef, identityOf } from "../../manifest/internal.js";
import { checkSafety } from "../guards/checks.js";
import type { CiliumRevisionOptions } from "../options.js";
import { settingAt, type Values, wordAt } from "../values/tree.js";
import { configRef } from "../workloads/components.js";
import {
  isRestartDue,
  keyRemovalPatch,
  restart,
  restartDuePatch,
} from "../workloads/config-map.js";
import { AWS_NODE } from "../workloads/park.js";
import { awsNodePatch, awsNodeStep, mendAwsNode } from "./aws-node.js";
import { judgeConfigChange } from "./config-change.js";
import type { CiliumProposal } from "./proposal.js";
import { withSteadyCertificates } from "./renewal.js";
import { heldBack, leftBehind, withStamps } from "./stale-pods.js";
import {
  type Installation,
  readCurrent,
  type CurrentRevision,
  describeRevision,
} from "./current.js";

/** One attempt at a revision of Cilium: what Helm is to deploy, and the restarts that follow. */
export class Rollout implements Proposal {
  readonly chart: Chart;
  readonly values: Layer;
  /** A later `Helm.install` that gives no values must not drop Cilium's. */
  readonly origin = "kept";
  readonly generated = "transformed";
  readonly transforms: readonly Transform[];
  readonly options: Proposal["options"];
  readonly #run: Run;
  readonly #installation: Installation;
  readonly #proposal: CiliumProposal;
  readonly #given: CiliumRevisionOptions;
  readonly #config: Values;
  /** What the cluster may be running: a failed revision may have written all or nothing. */
  readonly #running: readonly CurrentRevision[];
  readonly #waitsAfterHooks: boolean;
  /** `cilium-config` before the revision. It is read while the chart renders. */
  readonly #liveConfig: Promise<KubeObject | undefined>;
  #objects: readonly KubeObject[] = [];
  #marksRestartDue = false;

  /** Throws UNSAFE_CHANGE. */
  constructor(
    run: Run,
    installation: Installation,
    proposal: CiliumProposal,
    given: CiliumRevisionOptions,
  ) {
    const { history, current, chart, layer, labels, isOffline } = proposal;
    const config = layerToObject(layer);
    const { version } = chart.metadata;
    this.#run = run;
    this.#installation = installation;
    this.#proposal = proposal;
    this.#given = given;
    this.#config = config;
    const deployed = history.deployed === current?.revision ? undefined : history.deployed;
    this.#running = [current, deployed && describeRevision(deployed)].filter((each) => !!each);
    for (const before of this.#running) checkSafety(before, { version, config }, given);
    this.#waitsAfterHooks = run.settings.waitForRollout && needsHookToStart(version, config);
    if (given.rollbackOnFailure && this.#waitsAfterHooks) {
      throw new KubewrightError(
        "INVALID_OPTION",
        "rollbackOnFailure cannot undo this rollout. Before 1.19, certificates of the method " +
          "cronJob are issued once the revision is complete, and only then can the pods start. " +
          "Leave the option out, or set the method to helm.",
      );
    }

    this.chart = chart;
    this.values = layer;
    this.transforms = current ? upgradeTransforms(run, current, proposal) : [];
    const withdrawn = Object.keys(current?.labels ?? {}).map((key) => [key, null] as const);
    this.options = {
      ...proposal.options,
      ...(this.#waitsAfterHooks && { waitForRollout: false }),
      sensitiveFields: [...(given.sensitiveFields ?? []), ...bundleRules(config)],
      labels: { ...Object.fromEntries(withdrawn), ...labels },
    };
    this.#liveConfig =
      !isOffline && (current ?? given.adopt)
        ? run.cluster.get(configRef(installation.namespace), { signal: run.signal })
        : Promise.resolve(undefined);
    // `review` throws its error, unless the attempt has failed before then.
    this.#liveConfig.catch(() => undefined);
  }

  /** The chart overrides a setting by repeating its key, so that needs no warning. */
  isExpectedWarning(message: string): boolean {
    const [, key] = /\/cilium-configmap\.yaml .* the key "(.*)" is repeated/.exec(message) ?? [];
    return key !== undefined && fieldAt(this.#config, ["extraConfig", key]) !== undefined;
  }

  /** Refuses unsafe settings. The patches are for aws-node and for `cilium-config`. */
  async review(run: Run, objects: readonly KubeObject[]): Promise<FieldPatch[]> {
    const { history, flavor, isOffline, isRestartOwed = false, restartTiming } = this.#proposal;
    const live = await this.#liveConfig;
    const next = { objects, values: this.#config };
    const change = await judgeConfigChange(run, this.#proposal, live, next, this.#given);
    this.#objects = objects;
    this.#marksRestartDue = isRestartOwed || (change.isRepair && restartTiming !== "manual");
    const before = history.isInstalled ? this.#running.at(-1)?.config : undefined;
    return [
      isOffline ? undefined : await awsNodePatch(run, awsNodeStep(flavor, before, this.#config)),
      live && this.#marksRestartDue ? restartDuePatch(live, true) : undefined,
      live && keyRemovalPatch(live, change.removals),
    ].filter((patch) => patch !== undefined);
  }

  /** After a failure, restores aws-node if no agents run, or if a rollback has brought chaining back. */
  async mendAwsNode(): Promise<void> {
    // The error lists what the call did before it failed, so this change is only announced.
    const record = (change: Change): void => this.#run.cluster.emit({ type: "change", change });
    await mendAwsNode({ ...this.#run, record }, async ({ signal }) => {
      const current = await readCurrent(this.#installation, signal);
      return current && awsNodeStep(this.#proposal.flavor, this.#config, current.config);
    });
  }

  /** Waits for the workloads that Helm could not wait for, since they needed its hooks. */
  async awaitAfterHooks(changes: readonly Change[]): Promise<void> {
    if (!this.#waitsAfterHooks) return;
    const { waiter, signal } = this.#run;
    const workloads = changes.filter(
      (c) => isWorkload(c.ref) && c.action !== "delete" && !isOfAwsNode(c),
    );
    await Promise.all(workloads.map(({ ref }) => waiter.rollout(ref, { signal })));
  }

  /** Restarts the pods that the revision did not, as when it repaired an edited ConfigMap. */
  async restartPods(
    made: readonly Change[],
    { dryRun }: { dryRun: boolean },
  ): Promise<{ changes: Change[]; restartNeeded: boolean }> {
    const live = await this.#liveConfig;
    const stale = leftBehind(made, isRestartDue(live));
    if (this.#proposal.restartTiming !== "now") {
      return { changes: [...made], restartNeeded: stale.length > 0 };
    }
    const changes = [...made, ...(await restart(this.#run, stale, { dryRun }))];
    if (live && !dryRun && (isRestartDue(live) || this.#marksRestartDue)) {
      await sendPatch(this.#run, restartDuePatch(live, false));
    }
    const waiting = heldBack(changes, this.#objects);
    for (const ref of dryRun ? [] : waiting) {
      const message = `The pods of ${formatRef(ref)} keep their old settings until you restart them.`;
      this.#run.cluster.emit({ type: "warning", message, ref });
    }
    return { changes, restartNeeded: waiting.length > 0 };
  }
}

export function isOfAwsNode({ ref }: Change): boolean {
  return identityOf(ref) === identityOf(AWS_NODE.ref);
}

/** Keeps the certificates that are in use, and rolls the pods whose configuration changes. */
function upgradeTransforms(
  { cluster }: Run,
  { revision }: CurrentRevision,
  { history, restartTiming }: CiliumProposal,
): Transform[] {
  const keepCertificates: Transform = async (documents, request) => {
    const objects = documents.flatMap((document) => document.objects);
    return withObjects(documents, await withSteadyCertificates(cluster, request, objects));
  };
  const stampPods: Transform = (documents) => {
    const objects = documents.flatMap((document) => document.objects);
    const stamp = String(history.nextNumber);
    return withObjects(documents, withStamps(revision.objects(), objects, stamp, restartTiming));
  };
  return [keepCertificates, stampPods];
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
