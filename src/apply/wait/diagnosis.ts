import type { Cluster } from "../../cluster.js";
import { count, type KubeObject, openScope } from "../../core/internal.js";
import { isPodOf, selectorOf, textAt } from "../../manifest/internal.js";
import { hasPodTemplate, podTrouble } from "./pods.js";
import { excerpt, trueCondition } from "./status.js";

const TIME_LIMIT_MS = 2000;
/** As many as an error lists. When 500 workloads time out together, the cause is the same. */
const MOST_AT_ONCE = 20;
const MOST_READ = 500;
const MOST_PODS_SHOWN = 3;
const MOST_EVENTS_SHOWN = 2;

/** Finds out why objects are stuck, from their pods and Events. */
export class Diagnostician {
  readonly #running = new Set<Promise<unknown>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
  ) {}

  /** One line for each finding. Never fails: what cannot be read in time is left out. */
  async explain(object: KubeObject): Promise<string[]> {
    if (this.#running.size >= MOST_AT_ONCE) {
      // Lets the errors that have a diagnosis be thrown first.
      await Promise.all(this.#running);
      return [];
    }
    const scope = openScope([this.signal], TIME_LIMIT_MS);
    const work = Promise.all([
      this.#explainPods(object, scope.signal),
      this.#events(object, scope.signal),
    ]);
    this.#running.add(work);
    const findings = await work;
    this.#running.delete(work);
    scope.close();
    return findings.flat();
  }

  async #explainPods(workload: KubeObject, signal: AbortSignal): Promise<string[]> {
    if (!hasPodTemplate(workload)) return [];
    const labelSelector = selectorOf([workload]);
    const pods = await this.#firstPage("Pod", workload, { labelSelector }, signal);
    const createdAt = (pod: KubeObject): string => pod.metadata.creationTimestamp ?? "";
    const stuck = pods
      .filter((pod) => isPodOf(workload, pod) && !isSettled(pod))
      .sort((a, b) => createdAt(b).localeCompare(createdAt(a)))
      .map((pod) => ({ pod, trouble: podTrouble(pod) }))
      .sort((a, b) => Number(!a.trouble) - Number(!b.trouble));
    const lines = await Promise.all(
      stuck.slice(0, MOST_PODS_SHOWN).map(async ({ pod, trouble }) => {
        const events = await this.#events(pod, signal, trouble);
        return [`Pod ${pod.metadata.name}: ${trouble ?? describeIdle(pod)}`, ...events].join("\n");
      }),
    );
    const others = stuck.length - lines.length;
    return others > 0 ? [...lines, `${count(others, "more pod")} not ready`] : lines;
  }

  async #events(object: KubeObject, signal: AbortSignal, alreadySaid = ""): Promise<string[]> {
    const { uid } = object.metadata;
    if (!uid) return [];
    // What holds up a claim is reported in Normal events.
    const type = object.kind === "PersistentVolumeClaim" ? "" : ",type=Warning";
    const fieldSelector = `involvedObject.uid=${uid}${type}`;
    const events = await this.#firstPage("Event", object, { fieldSelector }, signal);
    const byReason = new Map<string, string>();
    for (const event of events.sort((a, b) => timeOf(b).localeCompare(timeOf(a)))) {
      const reason = textAt(event, "reason") ?? "Warning";
      const message = excerpt(textAt(event, "message") ?? "");
      // The kubelet follows a failed pull's cause with bare "Error: ErrImagePull" events.
      const isEcho = alreadySaid.includes(message) || /^Error: \w+$/.test(message);
      if (!isEcho && !byReason.has(reason)) byReason.set(reason, `Event ${reason}: ${message}`);
    }
    return [...byReason.values()].slice(0, MOST_EVENTS_SHOWN);
  }

  async #firstPage(
    kind: string,
    beside: KubeObject,
    selectors: { labelSelector?: string; fieldSelector?: string },
    signal: AbortSignal,
  ): Promise<KubeObject[]> {
    // Events about cluster-scoped objects are kept in "default".
    const namespace = beside.metadata.namespace ?? "default";
    const query = { apiVersion: "v1", kind, namespace, ...selectors };
    try {
      for await (const page of this.cluster.pages(query, { limit: MOST_READ, signal })) {
        if (page.length > 0) return page;
      }
    } catch {
      // Ignores the error, so that the failure being explained is the one reported.
    }
    return [];
  }
}

function isSettled(pod: KubeObject): boolean {
  if (pod.metadata.deletionTimestamp) return false;
  return textAt(pod, "status", "phase") === "Succeeded" || !!trueCondition(pod, "Ready");
}

function describeIdle(pod: KubeObject): string {
  if (pod.metadata.deletionTimestamp) return "it is still terminating";
  return `it is ${textAt(pod, "status", "phase") ?? "Pending"} and not ready`;
}

function timeOf(event: KubeObject): string {
  return textAt(event, "lastTimestamp") ?? textAt(event, "eventTime") ?? "";
}
