import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../core/internal.js";
import { type ApiClient, type RawEvent, unlessAbsent } from "../control-plane/api-client.js";
import { nodeAddress } from "./node.js";
import { decide, type PodOutcome, type PodRule } from "./pod-rule.js";
import { closedGates, describePod, type Pod } from "./pod-status.js";

const RETRY_MS = 200;
/**
 * Without a version, a new server's watch fails after three seconds, and a pod that is bound just
 * then can be missed. Ending each watch early replays all pods, in case one was.
 */
const BOUND_PODS =
  "/api/v1/pods?fieldSelector=spec.nodeName!%3D&resourceVersion=0&timeoutSeconds=20";

/** How a process ends on SIGTERM, unless it handles the signal. */
const TERMINATED: PodOutcome = { state: "failed", exitCode: 143 };

interface TrackedPod {
  pod: Pod;
  readonly ip: string;
  /** The goal, and all else that its status was made from. */
  pursued?: unknown;
  abandonGoal?: AbortController;
  /** Writes to one pod go in turn, so that an older goal never lands last. */
  writes: Promise<void>;
}

/** Stands in for the kubelets of all nodes. No container runs: it only reports. */
export class Kubelet {
  readonly #api: ApiClient;
  readonly #nodeNames: readonly string[];
  readonly #pods = new Map<string, TrackedPod>();
  readonly #stopping = new AbortController();
  readonly #watching: Promise<void>;
  #rules: readonly PodRule[] = [];
  #addressesUsed = 0;
  #ruleFailure?: { readonly error: unknown };

  /** Takes over `api`, and disconnects it when stopped. */
  constructor(api: ApiClient, nodeNames: readonly string[]) {
    this.#api = api;
    this.#nodeNames = nodeNames;
    this.#watching = this.#watch();
  }

  /**
   * Decides what becomes of pods, present and future; the newest rule that answers wins.
   * Returns the way to remove the rule, after which its pods are decided again.
   */
  addRule(rule: PodRule): () => void {
    this.#setRules([rule, ...this.#rules]);
    return () => this.#setRules(this.#rules.filter((each) => each !== rule));
  }

  /** Rejects with the first error that a rule caused, if any did. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    for (const uid of this.#pods.keys()) this.#forget(uid);
    this.#api.disconnect();
    await this.#watching;
    if (this.#ruleFailure) throw this.#ruleFailure.error;
  }

  #setRules(rules: readonly PodRule[]): void {
    this.#rules = rules;
    for (const tracked of this.#pods.values()) this.#reconcile(tracked);
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      for await (const { type, object } of this.#podEvents()) {
        if (type === "DELETED") this.#forget(object.metadata.uid);
        else if (type === "ADDED" || type === "MODIFIED") this.#observe(object);
      }
      await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  async *#podEvents(): AsyncGenerator<RawEvent<Pod>> {
    try {
      yield* this.#api.watch<Pod>(BOUND_PODS);
    } catch {
      // The API server is down or restarting; the next watch replays every pod.
    }
  }

  #observe(pod: Pod): void {
    if (this.#stopping.signal.aborted) return;
    const { uid } = pod.metadata;
    const tracked = this.#pods.get(uid) ?? { pod, ip: this.#nextIp(), writes: Promise.resolve() };
    tracked.pod = pod;
    this.#pods.set(uid, tracked);
    this.#reconcile(tracked);
  }

  #forget(uid: string): void {
    this.#pods.get(uid)?.abandonGoal?.abort();
    this.#pods.delete(uid);
  }

  /** Endpoints refuse loopback, so these come from a range reserved for tests. None is dialled. */
  #nextIp(): string {
    const count = this.#addressesUsed++;
    return `198.18.${Math.floor(count / 250) % 256}.${1 + (count % 250)}`;
  }

  #goalOf(pod: Pod): PodOutcome | "deleted" {
    if (pod.metadata.deletionTimestamp) return "deleted";
    if (hasEnded(pod)) return { state: "untouched" };
    try {
      return decide(pod, this.#rules);
    } catch (error) {
      // No call is at hand to reject. Whoever waits for the pod reads the reason in its status.
      this.#ruleFailure ??= { error };
      return { state: "pending", message: `A pod rule failed: ${messageOf(error)}` };
    }
  }

  #reconcile(tracked: TrackedPod): void {
    const goal = this.#goalOf(tracked.pod);
    const pursued = [goal, tracked.pod.metadata.generation, closedGates(tracked.pod)];
    if (isDeepStrictEqual(pursued, tracked.pursued)) return;
    tracked.abandonGoal?.abort();
    tracked.abandonGoal = new AbortController();
    tracked.pursued = pursued;
    const { signal } = tracked.abandonGoal;
    tracked.writes = tracked.writes.then(() => this.#pursue(tracked, goal, signal));
  }

  async #pursue(
    tracked: TrackedPod,
    goal: PodOutcome | "deleted",
    signal: AbortSignal,
  ): Promise<void> {
    let delayMs = goal === "deleted" ? 0 : goal.afterMs;
    while (!signal.aborted) {
      try {
        if (delayMs) await sleep(delayMs, undefined, { signal });
        await this.#write(tracked, goal);
        return;
      } catch {
        delayMs = RETRY_MS;
        // A pod that went while the watch was down would otherwise be retried for ever.
        const live = await unlessAbsent(this.#api.send<Pod>("GET", pathOf(tracked.pod))).catch(
          () => tracked.pod,
        );
        if (live?.metadata.uid !== tracked.pod.metadata.uid) return;
      }
    }
  }

  async #write(tracked: TrackedPod, goal: PodOutcome | "deleted"): Promise<void> {
    const { pod } = tracked;
    if (goal !== "deleted") {
      await this.#report(tracked, goal);
      return;
    }
    // A finalizer keeps the pod in view, and a Job may keep its own until the pod has ended.
    if (pod.metadata.finalizers?.length && !hasEnded(pod)) await this.#report(tracked, TERMINATED);
    const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    await unlessAbsent(this.#api.send("DELETE", pathOf(pod), { body }));
  }

  async #report({ pod, ip }: TrackedPod, { state, ...details }: PodOutcome): Promise<void> {
    if (state === "untouched") return;
    const { namespace, uid } = pod.metadata;
    const hostIP = nodeAddress(Math.max(0, this.#nodeNames.indexOf(pod.spec.nodeName)));
    const now = new Date().toISOString();
    const { status, event } = describePod(pod, { state, ...details }, { hostIP, podIP: ip }, now);
    // The Event goes first, so that whoever sees the status can find it.
    if (event) {
      await this.#api.request("POST", `/api/v1/namespaces/${namespace}/events`, { body: event });
    }
    await this.#api.send("PATCH", `${pathOf(pod)}/status?fieldManager=kubelet`, {
      body: { metadata: { uid }, status },
      headers: { "content-type": "application/strategic-merge-patch+json" },
    });
  }
}

function hasEnded({ status }: Pod): boolean {
  return status.phase === "Succeeded" || status.phase === "Failed";
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}
