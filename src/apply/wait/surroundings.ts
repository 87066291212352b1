import type { Cluster } from "../../cluster.js";
import { hasCode, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { groupKind, groupOf, listAt, refOf, textAt } from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import type { ClaimBinding, ReadinessContext } from "./readiness.js";
import { conditionOf } from "./status.js";

const READY_COLUMN = /conditions\[\?\(\s*@\.type\s*==\s*\\?["']Ready\\?["']\s*\)\]/;
const POD_REFRESH_MS = 3000;

interface PodSnapshot {
  pods: readonly KubeObject[];
  /** Infinity while a request is on its way. */
  staleAt: number;
}

/** The other objects that readiness depends on, read once for all the waits of a call. */
export class Surroundings {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  /** By group and kind: the versions whose printer columns show a Ready condition. */
  readonly #readyVersions = new Map<string, Promise<readonly string[]>>();
  readonly #bindings = new Map<string, Promise<ClaimBinding | undefined>>();
  readonly #pendingPods = new Map<string, PodSnapshot>();

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
  }

  /** Saves reading a CRD that the call has just written. */
  noteDefinition(definition: KubeObject): void {
    const kind = textAt(definition, "spec", "names", "kind") ?? "";
    const group = textAt(definition, "spec", "group") ?? "";
    this.#readyVersions.set(`${kind}.${group}`, Promise.resolve(readyVersions(definition)));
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

  async #refresh(namespace: string, snapshot: PodSnapshot): Promise<void> {
    snapshot.staleAt = Infinity;
    const query = { apiVersion: "v1", kind: "Pod", namespace };
    try {
      snapshot.pods = await this.#cluster.list(
        { ...query, fieldSelector: "status.phase=Pending" },
        { signal: this.#signal },
      );
    } catch (error) {
      // Pods only add detail, so a wait goes on without them.
      snapshot.pods = [];
      if (hasCode(error, "FORBIDDEN")) return;
    }
    snapshot.staleAt = performance.now() + POD_REFRESH_MS;
  }

  async #readVersions(object: KubeObject): Promise<readonly string[]> {
    const { apiVersion, kind } = object;
    const options = { signal: this.#signal };
    const { plural } = await this.#cluster.discovery.resolve({ apiVersion, kind }, options);
    const definition = await this.#read({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      name: `${plural}.${groupOf(apiVersion)}`,
    });
    if (definition === "unreadable") return this.#inferVersions(object);
    return definition ? readyVersions(definition) : [];
  }

  /** Rights in a namespace do not reach a CRD, but a Table describes each column by its path. */
  async #inferVersions(object: KubeObject): Promise<readonly string[]> {
    try {
      const table = await this.#cluster.table(refOf(object), { signal: this.#signal });
      const showsReady = listAt(table, "columnDefinitions").some((column) =>
        READY_COLUMN.test(textAt(column, "description") ?? ""),
      );
      return showsReady ? object.apiVersion.split("/").slice(1) : [];
    } catch (error) {
      if (hasCode(error, "FORBIDDEN", "NOT_FOUND")) return [];
      throw error;
    }
  }

  async #readBinding(name: string, claim: KubeObject): Promise<ClaimBinding | undefined> {
    const found = await this.#read({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", name });
    if (found === "unreadable") return this.#inferBinding(claim);
    if (!found) return undefined;
    return found["volumeBindingMode"] === "WaitForFirstConsumer" ? "first-consumer" : "immediate";
  }

  /** Rights in a namespace do not reach a class, but an Event tells of a claim that awaits a pod. */
  async #inferBinding({ metadata }: KubeObject): Promise<ClaimBinding | undefined> {
    const fieldSelector = `involvedObject.uid=${metadata.uid ?? ""},reason=WaitForFirstConsumer`;
    const query = { apiVersion: "v1", kind: "Event", namespace: metadata.namespace, fieldSelector };
    try {
      const events = await this.#cluster.list(query, { signal: this.#signal });
      return events.length > 0 ? "first-consumer" : undefined;
    } catch (error) {
      if (hasCode(error, "FORBIDDEN")) return "unreadable";
      throw error;
    }
  }

  async #read(ref: ObjectRef): Promise<KubeObject | "unreadable" | undefined> {
    try {
      return await this.#cluster.get(ref, { signal: this.#signal });
    } catch (error) {
      if (hasCode(error, "FORBIDDEN")) return "unreadable";
      throw error;
    }
  }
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

/** Keeps an answer for good, but neither a failure nor "not there yet". */
function share<T>(cache: Map<string, Promise<T>>, key: string, load: () => Promise<T>): Promise<T> {
  let answer = cache.get(key);
  if (!answer) {
    cache.set(key, (answer = load()));
    const forget = (): boolean => cache.delete(key);
    answer.then((value) => value ?? forget(), forget);
  }
  return answer;
}
