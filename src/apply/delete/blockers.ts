import { ignoring, isRecord, type KubeObject, type ObjectRef } from "../../core/internal.js";
import {
  fieldAt,
  groupOf,
  isPodOf,
  isSelected,
  listAt,
  numberAt,
  textAt,
} from "../../manifest/internal.js";
import { amountOf } from "../fields/quantity.js";
import { allOrFail } from "../parallel.js";
import { readLive } from "../prepare/prepare.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { isActive, podTrouble, runningContainers } from "../wait/pods.js";
import { wantedPods } from "../wait/readiness.js";
import { conditionOf, trueCondition } from "../wait/status.js";
import { findMembers, type Member } from "./judge.js";

/** A dropped workload in the way of one that stays. */
export interface Block extends Blocker {
  readonly blocked: ObjectRef;
}

/** Finds dropped workloads that block others. It reads each list once, so it serves one search. */
export class BlockerSearch {
  readonly #run: Run;
  readonly #dropped: readonly Member[];
  readonly #lists = new Map<string, Promise<KubeObject[]>>();
  #workloads: Promise<Workload[]> | undefined;

  constructor(run: Run, dropped: readonly Member[]) {
    this.#run = run;
    this.#dropped = dropped;
  }

  async blocksOf(waiting: readonly ObjectRef[]): Promise<Block[]> {
    const read = readLive(this.#run, waiting);
    const inspect = async (ref: ObjectRef): Promise<Block[]> => {
      const workload = await read(ref);
      return workload ? this.#blocksOf(ref, workload) : [];
    };
    return (await allOrFail(waiting.map(inspect))).flat();
  }

  async quotaBlocks(blocked: ObjectRef, refusal: QuotaRefusal, copies: number): Promise<Block[]> {
    const { namespace } = blocked;
    const quotas = await this.#list("ResourceQuota", namespace).catch(ignoring("FORBIDDEN"));
    const quota = quotas?.find(({ metadata }) => metadata.name === refusal.name);
    if (quotas && !quota) return [];
    const neighbours = (await this.#findWorkloads()).filter(
      ({ object }) => object.metadata.namespace === namespace,
    );
    const leaving = (await this.#list("Pod", namespace)).filter(isTerminating);
    const blockers = quotaBlockers({ refusal, quota, copies }, neighbours, leaving);
    return blockers.map((blocker) => ({ ...blocker, blocked }));
  }

  async #blocksOf(blocked: ObjectRef, workload: KubeObject): Promise<Block[]> {
    const pods = (await this.#podsOf(workload)).filter(isActive);
    // Pruning does not help a workload whose pods are scheduled and failing.
    if (pods.some((pod) => nodeOf(pod) && podTrouble(pod))) return [];
    const refusal = await this.#quotaRefusal(workload, pods);
    // A rolling update that has all its pods still needs room for one more.
    const copies = Math.max(1, wantedPods(workload) - pods.length);
    if (refusal) return this.quotaBlocks(blocked, refusal, copies);

    const stuck = pods.filter((pod) => textAt(pod, "status", "phase") === "Pending");
    if (stuck.length === 0) return [];
    const workloads = await this.#findWorkloads();
    const isAttaching = stuck.some((pod) => nodeOf(pod) && claimsOf(pod).length > 0);
    const events = isAttaching ? await this.#events(blocked.namespace, "FailedAttachVolume") : [];
    return stuck
      .flatMap((pod) => podBlocker(pod, workloads, events) ?? [])
      .map((blocker) => ({ ...blocker, blocked }));
  }

  /** Deployments and ReplicaSets tell of a refused pod in their status, and the others in Events. */
  async #quotaRefusal(
    workload: KubeObject,
    pods: readonly KubeObject[],
  ): Promise<QuotaRefusal | undefined> {
    if (!["StatefulSet", "DaemonSet", "Job"].includes(workload.kind)) {
      return parseQuotaRefusal(trueCondition(workload, "ReplicaFailure")?.message);
    }
    if (pods.length >= wantedPods(workload)) return undefined;
    const { namespace, uid } = workload.metadata;
    const lastSeen = (event: KubeObject): string => textAt(event, "lastTimestamp") ?? "";
    const latest = (await this.#events(namespace, "FailedCreate"))
      .filter((event) => textAt(event, "involvedObject", "uid") === uid)
      .sort((a, b) => lastSeen(a).localeCompare(lastSeen(b)))
      .at(-1);
    return parseQuotaRefusal(textAt(latest, "message"));
  }

  /** Events are only further evidence, so the right to list them is optional. */
  async #events(namespace: string | undefined, reason: string): Promise<KubeObject[]> {
    const listing = this.#list("Event", namespace, `reason=${reason}`);
    return (await listing.catch(ignoring("FORBIDDEN"))) ?? [];
  }

  #findWorkloads(): Promise<Workload[]> {
    return (this.#workloads ??= findMembers(this.#run, this.#dropped).then((found) =>
      allOrFail(found.map(async ({ live }) => ({ object: live, pods: await this.#podsOf(live) }))),
    ));
  }

  async #podsOf(workload: KubeObject): Promise<KubeObject[]> {
    if (workload.kind === "Pod") return [workload];
    const pods = await this.#list("Pod", workload.metadata.namespace);
    return pods.filter((pod) => isPodOf(workload, pod));
  }

  #list(
    kind: string,
    namespace: string | undefined,
    fieldSelector?: string,
  ): Promise<KubeObject[]> {
    const { cluster, signal } = this.#run;
    const key = [kind, namespace, fieldSelector].join("/");
    const list =
      this.#lists.get(key) ??
      cluster.list({ apiVersion: "v1", kind, namespace, fieldSelector }, { signal });
    this.#lists.set(key, list);
    return list;
  }
}

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

/** A workload with its pods. */
interface Workload {
  readonly object: KubeObject;
  readonly pods: readonly KubeObject[];
}

/** A workload that stands in another's way. */
interface Blocker {
  readonly object: KubeObject;
  /** Completes "it holds ...". */
  readonly holds: string;
}

/** As few of the workloads as must go for the quota to suffice, and none if it still would not. */
function quotaBlockers(
  need: { refusal: QuotaRefusal; quota: KubeObject | undefined; copies: number },
  workloads: readonly Workload[],
  leaving: readonly KubeObject[],
): Blocker[] {
  const { refusal, quota, copies } = need;
  const suffices = (going: readonly Workload[]): boolean => {
    const freed = going.flatMap(({ object, pods }) => [
      ...new Set([object, ...pods.filter(isActive)]),
    ]);
    return wouldFit(refusal, quota, { copies, without: [...leaving, ...freed] });
  };
  if (!suffices(workloads)) return [];
  let going = workloads;
  for (const workload of workloads) {
    const others = going.filter((each) => each !== workload);
    if (suffices(others)) going = others;
  }
  return going.map(({ object }) => ({ object, holds: `the quota ${refusal.name}` }));
}

/** The first workload that keeps a pod from starting. `events` are the namespace's failures to attach. */
function podBlocker(
  pod: KubeObject,
  workloads: readonly Workload[],
  events: readonly KubeObject[],
): Blocker | undefined {
  for (const { object, pods } of workloads) {
    for (const holder of pods.filter((each) => isActive(each) && nodeOf(each))) {
      const holds =
        heldPort(pod, holder) ?? heldPlace(pod, holder) ?? heldClaim(pod, holder, events);
      if (holds) return { object, holds };
    }
  }
  return undefined;
}

function nodeOf(pod: KubeObject): string | undefined {
  return textAt(pod, "spec", "nodeName");
}

function claimsOf(pod: KubeObject): string[] {
  return listAt(pod, "spec", "volumes").flatMap(
    (volume) => textAt(volume, "persistentVolumeClaim", "claimName") ?? [],
  );
}

function heldPort(pod: KubeObject, holder: KubeObject): string | undefined {
  if (!isUnschedulable(pod, "free ports") || !mayRunBeside(pod, holder)) return undefined;
  const taken = hostPortsOf(holder);
  const clash = hostPortsOf(pod).find(({ port, address }) =>
    taken.some(
      (other) => other.port === port && (!address || !other.address || address === other.address),
    ),
  );
  return clash && `the host port ${clash.port}`;
}

/** A port with no address is bound on all of them. */
function hostPortsOf({ spec }: KubeObject): { port: string; address: string | undefined }[] {
  return runningContainers(spec)
    .flatMap((container) => listAt(container, "ports"))
    .filter((port) => numberAt(port, "hostPort"))
    .map((port) => ({
      port: `${numberAt(port, "hostPort") ?? 0}/${textAt(port, "protocol") ?? "TCP"}`,
      address: textAt(port, "hostIP")?.replace(/^0\.0\.0\.0$/, ""),
    }));
}

function heldPlace(pod: KubeObject, holder: KubeObject): string | undefined {
  if (!isUnschedulable(pod, "anti-affinity") || !mayRunBeside(pod, holder)) return undefined;
  const repels = (one: KubeObject, other: KubeObject): boolean =>
    listAt(one, "spec", "affinity", "podAntiAffinity", REQUIRED).some((term) =>
      isSelected(other, fieldAt(term, ["labelSelector"])),
    );
  const isRepelled = isNeighbour(pod, holder) && (repels(pod, holder) || repels(holder, pod));
  return isRepelled ? "the node, under a pod anti-affinity," : undefined;
}

function heldClaim(
  pod: KubeObject,
  holder: KubeObject,
  events: readonly KubeObject[],
): string | undefined {
  // Access modes prove nothing: some drivers mount a ReadWriteOnce volume on many nodes.
  const isAttachedElsewhere = events.some(
    (event) =>
      textAt(event, "involvedObject", "uid") === pod.metadata.uid &&
      textAt(event, "message")?.includes("Multi-Attach"),
  );
  if (!isAttachedElsewhere && !isUnschedulable(pod, "ReadWriteOncePod")) return undefined;
  const shared = claimsOf(pod).find((name) => claimsOf(holder).includes(name));
  return shared && isNeighbour(pod, holder) ? `the volume of the claim ${shared}` : undefined;
}

function isUnschedulable(pod: KubeObject, cause: string): boolean {
  const scheduled = conditionOf(pod, "PodScheduled");
  return scheduled?.status === "False" && !!scheduled.message?.includes(cause);
}

/** A DaemonSet ties each of its pods to one node, by name. */
function mayRunBeside(pod: KubeObject, holder: KubeObject): boolean {
  const nodes = listAt(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    .flatMap((term) => listAt(term, "matchFields"))
    .filter((field) => textAt(field, "operator") === "In")
    .flatMap((field) => listAt(field, "values"));
  return nodes.length === 0 || nodes.includes(nodeOf(holder));
}

function isNeighbour(pod: KubeObject, other: KubeObject): boolean {
  return pod.metadata.namespace === other.metadata.namespace;
}

/** By resource, such as `pods` or `requests.cpu`. */
type Amounts = ReadonlyMap<string, number>;

/** A quota's refusal of one object. */
interface QuotaRefusal {
  readonly name: string;
  readonly requested: Amounts;
  readonly used: Amounts;
  readonly limited: Amounts;
}

const REFUSAL = /exceeded quota: ([^,\s]+), requested: (\S+), used: (\S+), limited: (\S*\w)/;
/** Sums of decimal fractions are not exact. */
const TOLERANCE = 1e-6;

export function parseQuotaRefusal(message: string | undefined): QuotaRefusal | undefined {
  const [, name, requested = "", used = "", limited = ""] = REFUSAL.exec(message ?? "") ?? [];
  if (!name) return undefined;
  const parse = (list: string): Amounts =>
    amountsOf(
      Object.fromEntries(list.split(",").map((pair) => pair.split("=") as [string, string])),
    );
  return { name, requested: parse(requested), used: parse(used), limited: parse(limited) };
}

/** Whether the quota would take this many of the refused object, once those others were gone. */
function wouldFit(
  refusal: QuotaRefusal,
  quota: KubeObject | undefined,
  { copies, without }: { copies: number; without: readonly KubeObject[] },
): boolean {
  // The quota itself is newer than the refusal, but not every user may read it.
  const used = quota ? amountsOf(fieldAt(quota, ["status", "used"])) : refusal.used;
  const limited = quota ? amountsOf(fieldAt(quota, ["spec", "hard"])) : refusal.limited;
  const counted = without.filter((object) => isInScope(object, quota));
  return [...refusal.requested].every(([resource, amount]) => {
    const freed = sum(counted.map((object) => usageOf(object, resource)));
    const needed = (used.get(resource) ?? 0) - freed + amount * copies;
    return needed <= (limited.get(resource) ?? Infinity) + TOLERANCE;
  });
}

function usageOf(object: KubeObject, resource: string): number {
  const { kind, apiVersion, spec } = object;
  const plural = [`${kind.toLowerCase()}s`, groupOf(apiVersion)].filter(Boolean).join(".");
  if (resource === plural || resource === `count/${plural}`) return 1;
  if (kind !== "Pod") return 0;
  const [, bound = "requests", name = ""] = /^(?:(requests|limits)\.)?(.*)/.exec(resource) ?? [];
  const amountIn = (holder: unknown): number =>
    amountOf(fieldAt(holder, ["resources", bound, name])) || 0;
  const containers = Math.max(
    sum(runningContainers(spec).map(amountIn)),
    ...listAt(spec, "initContainers").map(amountIn),
  );
  return amountIn(spec) || containers;
}

function isInScope({ spec }: KubeObject, quota: KubeObject | undefined): boolean {
  const terms = [
    ...listAt(quota, "spec", "scopes").map((scopeName) => ({ scopeName, operator: "Exists" })),
    ...listAt(quota, "spec", "scopeSelector", "matchExpressions"),
  ];
  const hasDeadline = fieldAt(spec, ["activeDeadlineSeconds"]) !== undefined;
  const isBestEffort = !runningContainers(spec).some(
    (each) => fieldAt(each, ["resources", "requests"]) ?? fieldAt(each, ["resources", "limits"]),
  );
  const priority = textAt(spec, "priorityClassName");
  return terms.every((term) => {
    const operator = textAt(term, "operator");
    switch (textAt(term, "scopeName")) {
      case "Terminating":
        return hasDeadline;
      case "NotTerminating":
        return !hasDeadline;
      case "BestEffort":
        return isBestEffort;
      case "NotBestEffort":
        return !isBestEffort;
      case "PriorityClass":
        return operator === "In" || operator === "NotIn"
          ? listAt(term, "values").includes(priority) === (operator === "In")
          : !!priority === (operator === "Exists");
      default:
        return false;
    }
  });
}

function amountsOf(quantities: unknown): Amounts {
  const entries = Object.entries(isRecord(quantities) ? quantities : {});
  return new Map(entries.map(([resource, quantity]) => [resource, amountOf(quantity)]));
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, each) => total + each, 0);
}
