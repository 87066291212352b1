import { setImmediate as nextTurn } from "node:timers/promises";
import type { Cluster } from "../../cluster.js";
import { hasCode, ignoring, type KubeObject, type ObjectRef, sleep } from "../../core/internal.js";
import {
  groupKind,
  groupOf,
  isPodOf,
  listAt,
  refOf,
  selectorOf,
  textAt,
} from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import { definedKind } from "../prepare/kinds.js";
import type { ClaimBinding, ReadinessContext } from "./readiness.js";
import { conditionOf } from "./status.js";

const READY_COLUMN = /conditions\[\?\(\s*@\.type\s*==\s*\\?["']Ready\\?["']\s*\)\]/;
const POD_REFRESH_MS = 3000;
/** Between two lists of pods in one namespace, so that those who ask meanwhile share the second. */
const POD_LIST_SPACING_MS = 250;

interface PodBatch {
  readonly workloads: KubeObject[];
  readonly pods: Promise<KubeObject[]>;
}

interface PodSnapshot {
  pods: readonly KubeObject[];
  /** Infinity while a request is on its way. */
  staleAt: number;
}

/** The other objects that readiness depends on, read once for all the waits of a call. */
export class RelatedObjects {
  /** By group and kind: the versions whose printer columns show a Ready condition. */
  readonly #readyVersions = new Map<string, Promise<readonly string[]>>();
  readonly #bindings = new Map<string, Promise<ClaimBinding | undefined>>();
  readonly #pendingPods = new Map<string, PodSnapshot>();
  /** By namespace: the batch whose request has not been sent yet. */
  readonly #openBatches = new Map<string, PodBatch>();
  /** By namespace: resolves when the next batch may be sent. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
  ) {}

  /** Saves reading a CRD that the call has just written. */
  noteDefinition(definition: KubeObject): void {
    this.#readyVersions.set(definedKind(definition), Promise.resolve(readyVersions(definition)));
  }

  async contextOf(object: KubeObject): Promise<ReadinessContext> {
    const kind = groupKind(object);
    if (isCustom(object) && !conditionOf(object, "Ready")) {
      const versions = await share(this.#readyVersions, kind, () => this.#readVersions(object));
      return { expectsReady: versions.some((name) => object.apiVersion.endsWith(`/${name}`)) };
    }
    if (kind === "PersistentVolumeClaim" && textAt(object, "status", "phase") !== "Bound") {
      const name = textAt(object, "spec", "storageClassName");
      if (!name) return {};
      return { binding: await share(this.#bindings, name, () => this.#readBinding(name, object)) };
    }
    return {};
  }

  /** The namespace's Pending pods as last seen. Never waits: it refreshes them for the next call. */
  pendingPods(namespace: string): readonly KubeObject[] {
    const snapshot = this.#pendingPods.get(namespace) ?? { pods: [], staleAt: 0 };
    this.#pendingPods.set(namespace, snapshot);
    if (performance.now() >= snapshot.staleAt) void this.#refresh(namespace, snapshot);
    return snapshot.pods;
  }

  /** Reads a workload's pods anew, in one request with the others of its namespace that ask now. */
  async podsOf(workload: KubeObject): Promise<KubeObject[]> {
    const namespace = workload.metadata.namespace ?? "";
    const batch = this.#openBatches.get(namespace) ?? this.#openBatch(namespace);
    batch.workloads.push(workload);
    return (await batch.pods).filter((pod) => isPodOf(workload, pod));
  }

  #openBatch(namespace: string): PodBatch {
    const workloads: KubeObject[] = [];
    const pods = (this.#turns.get(namespace) ?? nextTurn()).then(() => {
      this.#openBatches.delete(namespace);
      return this.#list("Pod", { namespace, labelSelector: selectorOf(workloads) });
    });
    const rest = (): unknown => sleep(POD_LIST_SPACING_MS, this.signal).catch(() => undefined);
    this.#turns.set(namespace, pods.then(rest, rest));
    const batch = { workloads, pods };
    this.#openBatches.set(namespace, batch);
    return batch;
  }

  async #refresh(namespace: string, snapshot: PodSnapshot): Promise<void> {
    snapshot.staleAt = Infinity;
    try {
      snapshot.pods = await this.#list("Pod", { namespace, fieldSelector: "status.phase=Pending" });
    } catch (error) {
      // Pods only add detail, so a wait goes on without them.
      snapshot.pods = [];
      if (hasCode(error, "FORBIDDEN")) return;
    }
    snapshot.staleAt = performance.now() + POD_REFRESH_MS;
  }

  async #readVersions(object: KubeObject): Promise<readonly string[]> {
    const { apiVersion, kind } = object;
    const options = { signal: this.signal };
    const { plural } = await this.cluster.discovery.resolve({ apiVersion, kind }, options);
    const crd = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };
    const definition = await this.#read({ ...crd, name: `${plural}.${groupOf(apiVersion)}` });
    if (definition === "unreadable") return this.#inferVersions(object);
    return definition ? readyVersions(definition) : [];
  }

  /** For users who may not read CRDs: a Table's column descriptions show the same paths. */
  async #inferVersions(object: KubeObject): Promise<readonly string[]> {
    const reading = this.cluster.table(refOf(object), { signal: this.signal });
    const table = await reading.catch(ignoring("FORBIDDEN", "NOT_FOUND"));
    const showsReady = listAt(table, "columnDefinitions").some((column) =>
      READY_COLUMN.test(textAt(column, "description") ?? ""),
    );
    return showsReady ? object.apiVersion.split("/").slice(1) : [];
  }

  async #readBinding(name: string, claim: KubeObject): Promise<ClaimBinding | undefined> {
    const found = await this.#read({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", name });
    if (found === "unreadable") return this.#inferBinding(claim);
    if (!found) return undefined;
    return found["volumeBindingMode"] === "WaitForFirstConsumer" ? "first-consumer" : "immediate";
  }

  /** For users who may not read StorageClasses: an Event shows that a claim awaits a pod. */
  async #inferBinding({ metadata }: KubeObject): Promise<ClaimBinding | undefined> {
    const { uid = "", namespace } = metadata;
    const fieldSelector = `involvedObject.uid=${uid},reason=WaitForFirstConsumer`;
    const events = await this.#list("Event", { namespace, fieldSelector }).catch(ifForbidden);
    if (events === "unreadable") return events;
    return events.length > 0 ? "first-consumer" : undefined;
  }

  #read(ref: ObjectRef): Promise<KubeObject | "unreadable" | undefined> {
    return this.cluster.get(ref, { signal: this.signal }).catch(ifForbidden);
  }

  #list(kind: string, where: Record<string, string | undefined>): Promise<KubeObject[]> {
    return this.cluster.list({ apiVersion: "v1", kind, ...where }, { signal: this.signal });
  }
}

function ifForbidden(error: unknown): "unreadable" {
  if (hasCode(error, "FORBIDDEN")) return "unreadable";
  throw error;
}

function readyVersions(definition: KubeObject): string[] {
  return listAt(definition, "spec", "versions")
    .filter((version) =>
      listAt(version, "additionalPrinterColumns").some((column) =>
        READY_COLUMN.test(textAt(column, "jsonPath") ?? ""),
      ),
    )
    .map((version) => textAt(version, "name") ?? "");
}

/** Caches a result, unless it is a failure or undefined. */
function share<T>(cache: Map<string, Promise<T>>, key: string, load: () => Promise<T>): Promise<T> {
  let answer = cache.get(key);
  if (!answer) {
    cache.set(key, (answer = load()));
    const forget = (): boolean => cache.delete(key);
    answer.then((value) => value ?? forget(), forget);
  }
  return answer;
}
