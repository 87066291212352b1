import {
  type FieldRule,
  isWorkload,
  type Run,
  sendPatch,
  settingsFrom,
} from "../../apply/internal.js";
import { type Change, giveWay, isRecord, KubewrightError } from "../../core/internal.js";
import {
  type DeployOptions,
  type Drafter,
  History,
  type NextRevision,
  layerToObject,
  parseVersion,
  type Proposal,
  type Transform,
  withObjects,
} from "../../helm/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
import { checkSafety } from "../guards/checks.js";
import { checkInheritedImage } from "../guards/image.js";
import type { CiliumRevisionOptions } from "../options.js";
import type { CiliumResult } from "../results.js";
import { settingAt, type Values, wordAt } from "../values/tree.js";
import { configRef } from "../workloads/components.js";
import {
  isRestartDue,
  keyRemovalPatch,
  restart,
  restartDuePatch,
} from "../workloads/config-map.js";
import { AWS_NODE } from "../workloads/park.js";
import { awsNodeAction, awsNodePatch, mendAwsNode } from "./aws-node.js";
import { judgeConfigChange } from "./config-change.js";
import type { CiliumProposal } from "./proposal.js";
import { withoutCertificates, withSteadyCertificates } from "./certificates.js";
import { notSelfRolling, staleWorkloads, withStamps } from "./stale-pods.js";
import { currentIn, type CurrentRevision, describeRevision } from "./current.js";

/** One attempt at a revision of Cilium: what Helm is to deploy, and what follows that. */
export interface Rollout extends NextRevision {
  /** Restarts the pods that the revision did not, as when it repaired an edited ConfigMap. */
  finish(
    made: readonly Change[],
    options: { dryRun: boolean },
  ): Promise<Pick<CiliumResult, "changes" | "version" | "restartNeeded">>;
  /** After a failure, restores aws-node if no agents run, or if a rollback brought chaining back. */
  mendAwsNode(): Promise<unknown>;
}

/** Renders the revision, and writes nothing. Throws UNSAFE_CHANGE for its values or its settings. */
export async function prepareRollout(
  run: Run,
  proposal: CiliumProposal,
  options: CiliumRevisionOptions & DeployOptions,
  drafter: Drafter,
): Promise<Rollout> {
  const { history, current, chart, layer, flavor, isOffline, restartTiming } = proposal;
  const { cluster, signal } = run;
  const config = layerToObject(layer);
  const { version } = chart.metadata;
  // A failed revision may have written all or nothing, so the cluster may be running either.
  const deployed = history.deployed === current?.revision ? undefined : history.deployed;
  const running = [current, deployed && describeRevision(deployed)].filter((each) => !!each);
  for (const before of running) checkSafety(before, { version, config }, options);
  const waitsAfterHooks = run.settings.waitForRollout && needsHookToStart(version, config);
  if (options.rollbackOnFailure && waitsAfterHooks) {
    throw new KubewrightError(
      "INVALID_OPTION",
      "rollbackOnFailure cannot undo this rollout. Before 1.19, certificates of the method " +
        "cronJob are issued once the revision is complete, and only then can the pods start. " +
        "Leave the option out, or set the method to helm.",
    );
  }

  const oldLabelsRemoved = Object.keys(current?.labels ?? {}).map((key) => [key, null] as const);
  const overrides = {
    ...proposal.options,
    ...(waitsAfterHooks && { waitForRollout: false }),
    sensitiveFields: [...(options.sensitiveFields ?? []), ...bundleRules(config)],
    labels: { ...Object.fromEntries(oldLabelsRemoved), ...proposal.labels },
  };
  const all = { ...options, ...overrides };
  const wanted: Proposal = {
    chart,
    values: layer,
    edits: proposal.edits,
    // A later `Helm.install` that gives no values must not drop Cilium's.
    origin: "kept",
    generated: "transformed",
    transforms: current && upgradeTransforms(run, current, proposal),
    expectedWarnings: overrideWarnings(config),
    isOffline,
  };
  const mayBeInstalled = !isOffline && (current ?? options.adopt);
  const [live, draft] = await Promise.all([
    mayBeInstalled ? cluster.get(configRef(history.owner.namespace), { signal }) : undefined,
    drafter.draft(run, history, wanted, all),
  ]);

  if (current) {
    const { stated, edits } = proposal;
    checkInheritedImage(current.version, {
      version,
      objects: draft.objects,
      config,
      stated,
      edits,
    });
  }
  const next = { objects: draft.objects, values: config };
  const judging = { ...run, settings: settingsFrom(all) };
  const { isRepair, removals } = await judgeConfigChange(judging, proposal, live, next, options);
  const marksRestartDue = !!proposal.isRestartOwed || (isRepair && restartTiming !== "manual");
  const before = history.isInstalled ? running.at(-1)?.config : undefined;
  const patches = [
    isOffline ? undefined : await awsNodePatch(run, awsNodeAction(flavor, before, config)),
    live && marksRestartDue ? restartDuePatch(live, true) : undefined,
    live && keyRemovalPatch(live, removals),
  ].filter((patch) => patch !== undefined);

  // What was detected is no input, since a plan may be made before there is a cluster.
  const rendering = draft.recipe?.rendering?.map(withoutCertificates);
  return {
    draft: { ...draft, recipe: { chart, values: proposal.stated, rendering } },
    patches,
    options: overrides,

    async finish(made, { dryRun }) {
      if (waitsAfterHooks && !dryRun) {
        const own = made.filter(
          (c) => isWorkload(c.ref) && c.action !== "delete" && !isOfAwsNode(c),
        );
        await Promise.all(own.map(({ ref }) => run.waiter.rollout(ref, { signal })));
      }
      const stale = staleWorkloads(made, isRestartDue(live));
      if (restartTiming !== "now")
        return { changes: made, version, restartNeeded: stale.length > 0 };
      if (!dryRun) {
        await run.approval?.check(run, async (checking) => ({
          changes: await restart(checking, stale, { dryRun: true }),
        }));
      }
      const changes = [...made, ...(await restart(run, stale, { dryRun }))];
      if (live && !dryRun && (isRestartDue(live) || marksRestartDue)) {
        await sendPatch(run, restartDuePatch(live, false));
      }
      const waiting = notSelfRolling(changes, draft.objects);
      for (const ref of dryRun ? [] : waiting) {
        const message = `The pods of ${formatRef(ref)} keep their old settings until you restart them.`;
        cluster.emit({ type: "warning", message, ref });
      }
      return { changes, version, restartNeeded: waiting.length > 0 };
    },

    mendAwsNode() {
      // This is an event only: the error's `changes` end where the call failed.
      const record = (change: Change): void => cluster.emit({ type: "change", change });
      return mendAwsNode({ ...run, record }, async (late) => {
        const left = currentIn(await History.read(cluster, history.owner, late.signal));
        return left && awsNodeAction(flavor, config, left.config);
      });
    },
  };
}

/** The chart overrides a setting by repeating its key, so that needs no warning. */
function overrideWarnings({ extraConfig }: Values): string[] {
  const keys = isRecord(extraConfig) ? Object.keys(extraConfig) : [];
  return keys.map((key) => `the key "${key}" is repeated`);
}

export function isOfAwsNode({ ref }: Change): boolean {
  return identityOf(ref) === identityOf(AWS_NODE.ref);
}

/** Keeps the certificates that are in use, and rolls the pods whose configuration changes. */
function upgradeTransforms(
  { cluster, signal }: Run,
  { revision }: CurrentRevision,
  { history, restartTiming }: CiliumProposal,
): Transform[] {
  const keepCertificates: Transform = async (documents, request) => {
    const objects = documents.flatMap((document) => document.objects);
    return withObjects(documents, await withSteadyCertificates(cluster, request, objects));
  };
  const stampPods: Transform = async (documents) => {
    await giveWay(signal);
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
