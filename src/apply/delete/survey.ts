import { hasCode, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { textAt } from "../../manifest/internal.js";
import { allOrFail } from "../failures.js";
import { readLive } from "../prepare/read-live.js";
import { isTerminating } from "../prepare/target.js";
import type { Run } from "../run.js";
import { isActive, isPodOf, podTrouble } from "../wait/pods.js";
import { trueCondition } from "../wait/status.js";
import { wantedPods } from "../wait/workloads.js";
import {
  type Blocker,
  claimsOf,
  nodeOf,
  type Occupant,
  podBlocker,
  quotaBlockers,
} from "./blockers.js";
import { findMembers, type Member } from "./judge.js";
import { parseQuotaRefusal, type QuotaRefusal } from "./quota.js";

/** A dropped workload in the way of one that stays. */
export interface Block extends Blocker {
  readonly blocked: ObjectRef;
}

/** One look at the cluster, for dropped workloads that block others. It reads each list once. */
export class Survey {
  readonly #run: Run;
  readonly #dropped: readonly Member[];
  readonly #lists = new Map<string, Promise<KubeObject[]>>();
  #occupants: Promise<Occupant[]> | undefined;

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
    const quotas = await this.#list("ResourceQuota", namespace).catch((error: unknown) => {
      if (!hasCode(error, "FORBIDDEN")) throw error;
    });
    const quota = quotas?.find(({ metadata }) => metadata.name === refusal.name);
    if (quotas && !quota) return [];
    const neighbours = (await this.#findOccupants()).filter(
      ({ object }) => object.metadata.namespace === namespace,
    );
    const leaving = (await this.#list("Pod", namespace)).filter(isTerminating);
    const blockers = quotaBlockers({ refusal, quota, copies }, neighbours, leaving);
    return blockers.map((blocker) => ({ ...blocker, blocked }));
  }

  async #blocksOf(blocked: ObjectRef, workload: KubeObject): Promise<Block[]> {
    const pods = (await this.#podsOf(workload)).filter(isActive);
    // More room does not help a workload whose pods fail where they have it.
    if (pods.some((pod) => nodeOf(pod) && podTrouble(pod))) return [];
    const refusal = await this.#quotaRefusal(workload, pods);
    // A rolling update that has all its pods still needs room for one more.
    const copies = Math.max(1, wantedPods(workload) - pods.length);
    if (refusal) return this.quotaBlocks(blocked, refusal, copies);

    const stuck = pods.filter((pod) => textAt(pod, "status", "phase") === "Pending");
    if (stuck.length === 0) return [];
    const occupants = await this.#findOccupants();
    const isAttaching = stuck.some((pod) => nodeOf(pod) && claimsOf(pod).length > 0);
    const events = isAttaching ? await this.#events(blocked.namespace, "FailedAttachVolume") : [];
    return stuck
      .flatMap((pod) => podBlocker(pod, occupants, events) ?? [])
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

  /** Events only add proof, so a user who may not list them still gets the rest. */
  async #events(namespace: string | undefined, reason: string): Promise<KubeObject[]> {
    try {
      return await this.#list("Event", namespace, `reason=${reason}`);
    } catch (error) {
      if (hasCode(error, "FORBIDDEN")) return [];
      throw error;
    }
  }

  #findOccupants(): Promise<Occupant[]> {
    return (this.#occupants ??= findMembers(this.#run, this.#dropped).then((found) =>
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
