import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { describePod, type Pod, type PodOutcome, type PodState } from "./pod-status.js";
import type { RawClient, RawEvent } from "./raw-client.js";

const retryMs = 200;
/**
 * Without a version, a new server's watch fails after three seconds, and a pod that is bound just
 * then can be missed. Ending each watch early replays all pods, in case one was.
 */
const boundPods =
  "/api/v1/pods?fieldSelector=spec.nodeName!%3D&resourceVersion=0&timeoutSeconds=20";

/** Returns undefined to leave the pod to older rules, and at last to the default. */
export type PodRule = (pod: Pod) => PodState | PodOutcome | undefined;

interface TrackedPod {
  pod: Pod;
  readonly ip: string;
  goal?: PodOutcome | "deleted";
  abandonGoal?: AbortController;
  /** Writes to one pod go in turn, so that an older goal never lands last. */
  writes: Promise<void>;
}

/** Stands in for the kubelets of all nodes. No container runs: it only reports. */
export class Kubelet {
  readonly #api: RawClient;
  readonly #pods = new Map<string, TrackedPod>();
  readonly #stopping = new AbortController();
  readonly #watching: Promise<void>;
  #rules: readonly PodRule[] = [];
  #addressesUsed = 0;

  /** Takes over `api`, and disconnects it when stopped. */
  constructor(api: RawClient) {
    this.#api = api;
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

  async stop(): Promise<void> {
    this.#stopping.abort();
    for (const uid of this.#pods.keys()) this.#forget(uid);
    this.#api.disconnect();
    await this.#watching;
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
      await sleep(retryMs, undefined, { signal }).catch(() => undefined);
    }
  }

  /** Apart from `#watch`, so that an error in a test's rule is not taken for a lost connection. */
  async *#podEvents(): AsyncGenerator<RawEvent<Pod>> {
    try {
      yield* this.#api.watch<Pod>(boundPods);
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
    if (["Succeeded", "Failed"].includes(pod.status.phase)) return { state: "untouched" };
    for (const rule of this.#rules) {
      const answer = rule(pod);
      if (answer) return typeof answer === "string" ? { state: answer } : answer;
    }
    return { state: pod.spec.restartPolicy === "Always" ? "ready" : "succeeded" };
  }

  #reconcile(tracked: TrackedPod): void {
    const goal = this.#goalOf(tracked.pod);
    if (isDeepStrictEqual(goal, tracked.goal)) return;
    tracked.abandonGoal?.abort();
    tracked.abandonGoal = new AbortController();
    tracked.goal = goal;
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
        delayMs = retryMs;
        // A pod that went while the watch was down would otherwise be retried for ever.
        const live = await this.#api.get<Pod>(pathOf(tracked.pod)).catch(() => tracked.pod);
        if (live?.metadata.uid !== tracked.pod.metadata.uid) return;
      }
    }
  }

  async #write({ pod, ip }: TrackedPod, goal: PodOutcome | "deleted"): Promise<void> {
    const { namespace, uid } = pod.metadata;
    if (goal === "deleted") {
      await this.#api.delete(pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
    } else if (goal.state !== "untouched") {
      const { status, event } = describePod(pod, goal, ip, new Date().toISOString());
      // The Event goes first, so that whoever sees the status can find it.
      if (event) {
        await this.#api.request("POST", `/api/v1/namespaces/${namespace}/events`, { body: event });
      }
      const path = `${pathOf(pod)}/status?fieldManager=kubelet`;
      await this.#api.patch(path, { metadata: { uid }, status }, "strategic");
    }
  }
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}
