import type { Cluster } from "../../cluster.js";
import {
  type ContainerLog,
  count,
  type Diagnosis,
  type KubeObject,
  type ObjectRef,
  openScope,
  type PodDiagnosis,
} from "../../core/internal.js";
import {
  fieldAt,
  groupKind,
  isPodOf,
  numberAt,
  oldestFirst,
  refOf,
  selectorOf,
  textAt,
} from "../../manifest/internal.js";
import {
  type ContainerRun,
  formatLog,
  readContainerLog,
  runsOf,
  suspectRun,
} from "./container-log.js";
import { type Discretion, type Masking, readMasking } from "./pod-secrets.js";
import { hasPodTemplate, podTrouble, restartsOf } from "./pods.js";
import { excerpt, trueCondition } from "./status.js";

const TIME_LIMIT_MS = 3000;
/** As many as an error lists. When 500 workloads time out together, the cause is the same. */
const MOST_AT_ONCE = 20;
const MOST_READ = 500;
const MOST_PODS_SHOWN = 3;
const MOST_EVENTS_SHOWN = 2;
/** With less time to live than this, a Job's pods may be gone before they are read. */
const SHORT_TTL_SECONDS = 30;
const QUOTING_EVENTS = ["Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"];
const NETWORK_PROBE =
  /^\w+ probe failed: (?:HTTP probe failed with statuscode: \d+$|Get "|dial tcp )/;

export type Findings = Omit<Diagnosis, "reason">;

/** The end of one container's log, and whose it is. */
export interface PodLog extends ContainerLog {
  /** The pod, which may be gone by now. */
  readonly pod: ObjectRef;
}

export const NO_FINDINGS: Findings = { pods: [], morePods: 0, events: [] };

/** Finds out why objects are stuck, from their pods, logs and Events. */
export class Diagnostician {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  readonly #discretion: Discretion;
  readonly #running = new Set<Promise<unknown>>();
  /** By the UID of a Job: the latest look at a pod of it that was in trouble. */
  readonly #kept = new Map<string | undefined, Promise<PodDiagnosis>>();

  constructor(cluster: Cluster, signal: AbortSignal, discretion: Discretion) {
    this.#cluster = cluster;
    this.#signal = signal;
    this.#discretion = discretion;
  }

  /** Never fails: what cannot be read in time is left out. */
  async explain(object: KubeObject): Promise<Findings> {
    if (this.#running.size >= MOST_AT_ONCE) {
      // Lets the errors that have a diagnosis be thrown first.
      await Promise.all(this.#running);
      return NO_FINDINGS;
    }
    const work = this.#inTime(async (signal) => {
      // A Pod's Events are shown with the pod.
      const events = groupKind(object) === "Pod" ? [] : this.#events(object, signal);
      return { ...(await this.#explainPods(object, signal)), events: await events };
    });
    this.#running.add(work);
    return work.finally(() => this.#running.delete(work));
  }

  /** The logs of each container of a Pod, or of a Job's latest pods, oldest first. Never fails. */
  logsOf(object: KubeObject): Promise<PodLog[]> {
    return this.#inTime(async (signal) => {
      const selectors =
        groupKind(object) === "Pod"
          ? { fieldSelector: `metadata.name=${object.metadata.name}` }
          : { labelSelector: selectorOf([object]) };
      const pods = (await this.#firstPage("Pod", object, selectors, signal))
        .filter((pod) => isPodOf(object, pod))
        .sort(oldestFirst)
        .slice(-MOST_PODS_SHOWN);
      const read = async (pod: KubeObject, run: ContainerRun): Promise<PodLog> => ({
        pod: refOf(pod),
        ...(await readContainerLog(
          this.#cluster,
          pod,
          run,
          this.#masking(object, pod, run, signal),
          signal,
        )),
      });
      const logs = await Promise.all(
        pods.flatMap((pod) => runsOf(pod).map((run) => read(pod, run))),
      );
      if (logs.some((log) => hasLog({ log }))) return logs;
      const kept = await this.#kept.get(object.metadata.uid);
      return kept?.log ? [{ pod: kept.ref, ...kept.log }] : logs;
    });
  }

  /**
   * Some Jobs lose their pods as they fail. Until `signal` aborts, this reads the log of each pod
   * of such a Job as soon as it fails or is being deleted, and with `keepsLogs` also if it succeeds.
   */
  async follow(job: KubeObject, signal: AbortSignal, keepsLogs = false): Promise<void> {
    if (!losesPods(job)) return;
    const { namespace, uid } = job.metadata;
    const query = { apiVersion: "v1", kind: "Pod", namespace, labelSelector: selectorOf([job]) };
    const seen = new Set<string>();
    try {
      for await (const event of this.#cluster.watch(query, { signal })) {
        if (event.type === "synced" || event.type === "deleted") continue;
        const { object: pod } = event;
        const run = isPodOf(job, pod) ? suspectRun(pod) : undefined;
        const id = [pod.metadata.uid, run?.container, run?.startedAt].join();
        if (!run || seen.has(id)) continue;
        const hasEnded = keepsLogs ? run.exitCode !== undefined : Boolean(run.exitCode);
        if (!hasEnded && !pod.metadata.deletionTimestamp) continue;
        seen.add(id);
        const look = this.#inTime((own) => this.#explainPod(job, pod, own));
        const earlier = this.#kept.get(uid);
        this.#kept.set(
          uid,
          look.then(async (found) => (hasLog(found) ? found : ((await earlier) ?? found))),
        );
      }
    } catch {
      // Pods only add detail, so a wait goes on without them.
    }
  }

  async #inTime<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const scope = openScope([this.#signal], TIME_LIMIT_MS);
    return work(scope.signal).finally(() => scope.close());
  }

  async #explainPods(object: KubeObject, signal: AbortSignal): Promise<Omit<Findings, "events">> {
    const stuck = (await this.#podsOf(object, signal))
      .filter((pod) => !isSettled(pod, object))
      .sort((a, b) => oldestFirst(b, a))
      .sort((a, b) => Number(!podTrouble(a)) - Number(!podTrouble(b)));
    const shown = stuck.slice(0, MOST_PODS_SHOWN);
    const pods = await Promise.all(shown.map((pod) => this.#explainPod(object, pod, signal)));
    const kept = pods.some(hasLog) ? undefined : await this.#kept.get(object.metadata.uid);
    const podToDelete = blockingPod(object, stuck);
    return {
      pods: kept ? [kept] : pods,
      morePods: stuck.length - shown.length,
      ...(podToDelete && { podToDelete }),
    };
  }

  async #podsOf(object: KubeObject, signal: AbortSignal): Promise<KubeObject[]> {
    if (groupKind(object) === "Pod") return [object];
    if (!hasPodTemplate(object)) return [];
    const pods = await this.#firstPage(
      "Pod",
      object,
      { labelSelector: selectorOf([object]) },
      signal,
    );
    return pods.filter((pod) => isPodOf(object, pod));
  }

  async #explainPod(
    owner: KubeObject,
    pod: KubeObject,
    signal: AbortSignal,
  ): Promise<PodDiagnosis> {
    const ref = refOf(pod);
    const trouble = podTrouble(pod);
    const run = suspectRun(pod);
    const masking = run && this.#masking(owner, pod, run, signal);
    const [events, log] = await Promise.all([
      this.#events(pod, signal, trouble, masking),
      masking && readContainerLog(this.#cluster, pod, run, masking, signal),
    ]);
    return { ref, problem: trouble ?? describeIdle(pod), events, ...(log && { log }) };
  }

  #masking(
    owner: KubeObject,
    pod: KubeObject,
    run: ContainerRun,
    signal: AbortSignal,
  ): Promise<Masking> {
    const { mask } = this.#discretion;
    // A pod has the fields of its workload's template.
    const isSensitive = (each: ObjectRef): boolean =>
      this.#discretion.isSensitive(each.kind === "Pod" ? refOf(owner) : each);
    return readMasking(this.#cluster, pod, run.startedAt, { signal, mask, isSensitive });
  }

  async #events(
    object: KubeObject,
    signal: AbortSignal,
    alreadySaid = "",
    masking?: Promise<Masking>,
  ): Promise<string[]> {
    const { uid } = object.metadata;
    if (!uid) return [];
    // What holds up a claim is reported in Normal events.
    const type = object.kind === "PersistentVolumeClaim" ? "" : ",type=Warning";
    const fieldSelector = `involvedObject.uid=${uid}${type}`;
    const events = await this.#firstPage("Event", object, { fieldSelector }, signal);
    const hide = (await masking)?.hide;
    const byReason = new Map<string, string>();
    for (const event of events.sort((a, b) => timeOf(b).localeCompare(timeOf(a)))) {
      const reason = textAt(event, "reason") ?? "Warning";
      const message = excerpt(maskEvent(reason, textAt(event, "message") ?? "", hide));
      // The kubelet follows a failed pull's cause with bare "Error: ErrImagePull" events.
      const isEcho = alreadySaid.includes(message) || /^Error: \w+$/.test(message);
      if (!isEcho && !byReason.has(reason)) byReason.set(reason, `${reason}: ${message}`);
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
      for await (const page of this.#cluster.pages(query, { limit: MOST_READ, signal })) {
        if (page.length > 0) return page;
      }
    } catch {
      // Ignores the error, so that the failure being explained is the one reported.
    }
    return [];
  }
}

/** One item for each finding. A Pod's own problem is the wait's reason already. */
export function formatFindings(subject: ObjectRef, { pods, morePods, events }: Findings): string[] {
  const eventLine = (event: string): string => `Event ${event}`;
  const shown = new Set<string>();
  const items = pods.flatMap(({ ref, problem, events: own, log }) => {
    // Replicas mostly fail alike.
    const isRepeat = log && shown.has(log.lines.join("\n"));
    if (log) shown.add(log.lines.join("\n"));
    const logLines = log && !isRepeat ? formatLog(ref, log) : [];
    if (subject.kind === "Pod") return [...own.map(eventLine), logLines.join("\n")].filter(Boolean);
    return [`Pod ${ref.name}: ${problem}`, ...own.map(eventLine), ...logLines].join("\n");
  });
  const others = morePods > 0 ? [`${count(morePods, "more pod")} not ready`] : [];
  return [...items, ...others, ...events.map(eventLine)];
}

/** The kubelet quotes what a probe or a lifecycle hook printed. */
function maskEvent(reason: string, message: string, hide: Masking["hide"]): string {
  if (!QUOTING_EVENTS.includes(reason) || NETWORK_PROBE.test(message)) return message;
  return hide ? hide(message) : message.replace(/ ?[:(].*/s, " (its output is left out)");
}

/** A run that was ended before it printed must not displace the log of the one before. */
function hasLog({ log }: Pick<PodDiagnosis, "log">): boolean {
  return log !== undefined && log.lines.length > 0;
}

/** The Job controller deletes the pods that are still active when a Job fails. */
function losesPods(job: KubeObject): boolean {
  if (groupKind(job) !== "Job.batch") return false;
  return (
    textAt(job, "spec", "template", "spec", "restartPolicy") === "OnFailure" ||
    fieldAt(job, ["spec", "activeDeadlineSeconds"]) !== undefined ||
    (numberAt(job, "spec", "ttlSecondsAfterFinished") ?? Infinity) < SHORT_TTL_SECONDS
  );
}

/** An ordered StatefulSet replaces no pod while one is not ready, not even that one. */
function blockingPod(set: KubeObject, stuck: readonly KubeObject[]): ObjectRef | undefined {
  const isOrdered =
    groupKind(set) === "StatefulSet.apps" &&
    textAt(set, "spec", "podManagementPolicy") !== "Parallel" &&
    textAt(set, "spec", "updateStrategy", "type") !== "OnDelete";
  if (!isOrdered) return undefined;
  const partition = numberAt(set, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
  const pod = stuck.find(
    (each) =>
      !each.metadata.deletionTimestamp &&
      !trueCondition(each, "Ready") &&
      each.metadata.labels?.["controller-revision-hash"] !==
        textAt(set, "status", "updateRevision") &&
      Number(each.metadata.name.split("-").at(-1)) >= partition,
  );
  return pod && refOf(pod);
}

/** A pod that is Ready may still be a Job's that does not end, or be between two crashes. */
function isSettled(pod: KubeObject, owner: KubeObject): boolean {
  if (pod.metadata.deletionTimestamp) return false;
  if (textAt(pod, "status", "phase") === "Succeeded") return true;
  const mustEnd = owner.kind === "Job" || owner.kind === "Pod";
  return !!trueCondition(pod, "Ready") && !mustEnd && restartsOf(pod) === 0;
}

function describeIdle(pod: KubeObject): string {
  if (pod.metadata.deletionTimestamp) return "it is still terminating";
  if (!trueCondition(pod, "Ready")) {
    return `it is ${textAt(pod, "status", "phase") ?? "Pending"} and not ready`;
  }
  const restarts = restartsOf(pod);
  return `it is running${restarts > 0 ? `, after ${count(restarts, "restart")}` : ""}`;
}

function timeOf(event: KubeObject): string {
  return textAt(event, "lastTimestamp") ?? textAt(event, "eventTime") ?? "";
}
