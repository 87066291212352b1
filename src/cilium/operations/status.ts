import { podTrouble, readinessOf, trueCondition } from "../../apply/internal.js";
import { keyOf } from "../../client/internal.js";
import type { Cluster } from "../../cluster.js";
import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  count,
  hasCode,
  isRecord,
  type Json,
  type KubeObject,
  type ObjectRef,
  type Table,
} from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  listAt,
  numberAt,
  selectorOf,
  textAt,
  withField,
} from "../../manifest/internal.js";
import type { Installation } from "../lifecycle/current.js";
import type { Values } from "../values/tree.js";
import {
  COMPONENT_NAMES,
  type ComponentName,
  configRef,
  workloadRef,
} from "../workloads/components.js";
import { type Installed, readInstalled } from "./installed.js";
import { withCall } from "./operation.js";
import { pollUntilClear } from "./poll.js";

/** Options of `Cilium.status`. */
export interface StatusOptions extends CallOptions {
  /** Waits until Cilium is installed and no component has an error or a warning. */
  readonly wait?: boolean;
  /** Lets the wait end although a component has warnings. */
  readonly ignoreWarnings?: boolean;
}

export const STATUS_OPTIONS: Table<StatusOptions> = {
  ...CALL_OPTIONS,
  wait: boolean,
  ignoreWarnings: boolean,
};

/** The pods of one workload, as its controller counts them. */
export interface PodCounts {
  /** How many there should be. */
  readonly desired: number;
  /** How many pass their readiness probes. */
  readonly ready: number;
  /** How many have been ready for long enough. */
  readonly available: number;
  /** How many run the newest template. */
  readonly updated: number;
}

/** One workload of the release. */
export interface ComponentStatus {
  /** `disabled` if it is absent and need not be there. Otherwise the worst of its findings. */
  readonly state: "ok" | "warning" | "error" | "disabled";
  /** Its DaemonSet or Deployment. */
  readonly ref: ObjectRef;
  /** Absent if the workload is. */
  readonly pods?: PodCounts;
  /** How many pods are in each phase. */
  readonly phases: Readonly<Record<string, number>>;
  /** How many containers run each image. */
  readonly images: Readonly<Record<string, number>>;
  /** Why it is not ready. */
  readonly errors: readonly string[];
  /** What else deserves a look. */
  readonly warnings: readonly string[];
}

/** How Cilium is doing, as plain data. */
export interface CiliumStatus {
  /** Whether there is a release, or agents that were put there in another way. */
  readonly installed: boolean;
  /** Whether it is installed, and neither it nor a component has an error. */
  readonly ready: boolean;
  /** The chart's version. Absent with no release. */
  readonly version?: string;
  /** The newest revision of the Helm release, with Helm's word for its state. */
  readonly release?: { readonly name: string; readonly revision: number; readonly status: string };
  /** The stored values, without the chart's defaults. Secrets are `***`. */
  readonly values?: { readonly [key: string]: Json };
  /** Each workload, whether or not it is enabled. */
  readonly components: Readonly<Record<ComponentName, ComponentStatus>>;
  /** Of the running and pending pods off the host network, how many have a CiliumEndpoint. */
  readonly managedPods?: { readonly managed: number; readonly total: number };
  /** Errors that belong to no one component. */
  readonly errors: readonly string[];
  /** Warnings that belong to no one component, such as what could not be read. */
  readonly warnings: readonly string[];
}

/** Gives nothing for a read that is forbidden, and notes that as a warning. */
type ReadIfAllowed = <T>(subject: string, read: Promise<T>) => Promise<T | undefined>;

export function readStatus(given: Installation, options: StatusOptions): Promise<CiliumStatus> {
  return withCall(given, options, async ({ run, installation }) => {
    const { cluster, signal } = run;
    const read = (): Promise<CiliumStatus> => readOnce(installation, signal);
    const status = options.wait
      ? await pollUntilClear(run, {
          subject: "Cilium",
          ref: workloadRef("agent", installation.namespace),
          read,
          obstacles: (latest) => obstaclesIn(latest, options),
        })
      : await read();
    if (!status.installed) return status;
    // This reads every pod of the cluster, so a wait does it only once.
    const warnings = [...status.warnings];
    const ifAllowed = warningIfForbidden(warnings);
    const managedPods = await ifAllowed("all pods", countManagedPods(cluster, signal));
    return { ...status, ...(managedPods && { managedPods }), warnings };
  });
}

function obstaclesIn(status: CiliumStatus, { ignoreWarnings }: StatusOptions): string[] {
  if (!status.installed) return ["it is not installed"];
  const ofComponents = Object.values(status.components).flatMap(({ ref, errors, warnings }) =>
    [...errors, ...(ignoreWarnings ? [] : warnings)].map((text) => `${formatRef(ref)}: ${text}`),
  );
  return [...status.errors, ...ofComponents];
}

async function readOnce(installation: Installation, signal: AbortSignal): Promise<CiliumStatus> {
  const { cluster, namespace } = installation;
  const warnings: string[] = [];
  const ifAllowed = warningIfForbidden(warnings);
  const reading = readInstalled(installation, signal);
  const [release, configMap, found] = await Promise.all([
    ifAllowed("the release", reading),
    cluster.get(configRef(namespace), { signal }),
    Promise.all(
      COMPONENT_NAMES.map((name) => readComponent(installation, name, signal, ifAllowed)),
    ),
  ]);
  const hasAgents = found[COMPONENT_NAMES.indexOf("agent")] !== undefined;
  // Without agents, a forbidden read of the release throws here: it must not count as absent.
  const installed = hasAgents || (await reading) !== undefined;
  const components = Object.fromEntries(
    COMPONENT_NAMES.map((name, index) => [
      name,
      found[index] ?? absentComponent(workloadRef(name, namespace), isExpected(name, release)),
    ]),
  ) as CiliumStatus["components"];

  const errors: string[] = [];
  if (hasAgents && !configMap) errors.push(`${formatRef(configRef(namespace))} does not exist`);
  for (const [key, text] of Object.entries(configMap?.metadata.annotations ?? {})) {
    if (key.startsWith("config.cilium.io")) warnings.push(text);
  }
  if (release && release.status !== "deployed") {
    // The pods of a revision that timed out may have come up since.
    const findings = release.status === "failed" ? warnings : errors;
    findings.push(`revision ${release.revision} of the release is ${release.status}`);
  }
  const isHealthy = Object.values(components).every(({ state }) => state !== "error");
  return {
    installed,
    ready: installed && isHealthy && errors.length === 0,
    ...(release && {
      version: release.version,
      release: { name: installation.release, revision: release.revision, status: release.status },
      values: maskValues(
        release.decrypted.reduce((all, path) => withField(all, path, "***"), release.config),
      ),
    }),
    components,
    errors,
    warnings: [...new Set(warnings)].sort(),
  };
}

/** Undefined if the workload does not exist. */
export async function readComponent(
  { cluster, namespace }: Installation,
  name: ComponentName,
  signal: AbortSignal,
  ifAllowed: ReadIfAllowed,
): Promise<ComponentStatus | undefined> {
  const ref = workloadRef(name, namespace);
  const workload = await cluster.get(ref, { signal });
  if (!workload) return undefined;
  const query = { apiVersion: "v1", kind: "Pod", namespace, labelSelector: selectorOf([workload]) };
  const pods = await ifAllowed(`the pods in ${namespace}`, cluster.list(query, { signal }));
  return judgeComponent(ref, workload, pods ?? []);
}

export function warningIfForbidden(warnings: string[]): ReadIfAllowed {
  return (subject, read) =>
    read.catch((error: unknown) => {
      if (!hasCode(error, "FORBIDDEN")) throw error;
      warnings.push(`these credentials may not read ${subject}`);
      return undefined;
    });
}

/** Envoy is on by default in some charts and off in others, so only a stated value counts. */
function isExpected(name: ComponentName, release: Installed | undefined): boolean {
  if (!release) return false;
  const stated = (...path: string[]): unknown => fieldAt(release.config, path);
  switch (name) {
    case "agent":
      return stated("agent") !== false;
    case "operator":
      return stated("operator", "enabled") !== false;
    case "envoy":
      return stated("envoy", "enabled") === true && stated("l7Proxy") !== false;
    case "relay":
    case "ui":
      return stated("hubble", name, "enabled") === true && stated("hubble", "enabled") !== false;
    case "mesh":
      return stated("clustermesh", "useAPIServer") === true;
  }
}

async function countManagedPods(
  cluster: Cluster,
  signal: AbortSignal,
): Promise<CiliumStatus["managedPods"]> {
  const unmanaged = new Set<string>();
  for await (const page of cluster.pages({ apiVersion: "v1", kind: "Pod" }, { signal })) {
    for (const pod of page.filter(needsEndpoint)) unmanaged.add(keyOf(pod));
  }
  const total = unmanaged.size;
  const endpoints = { apiVersion: "cilium.io/v2", kind: "CiliumEndpoint" };
  try {
    for await (const page of cluster.pages(endpoints, { signal, metadataOnly: true })) {
      for (const endpoint of page) unmanaged.delete(keyOf(endpoint));
    }
  } catch (error) {
    // The operator registers the kind once it runs.
    if (!hasCode(error, "UNKNOWN_KIND")) throw error;
  }
  return { managed: total - unmanaged.size, total };
}

function needsEndpoint(pod: KubeObject): boolean {
  const isLive = ["Running", "Pending"].includes(textAt(pod, "status", "phase") ?? "");
  return isLive && fieldAt(pod, ["spec", "hostNetwork"]) !== true;
}

/** An evicted pod stays Failed long after it was replaced, so it is not counted as an error. */
const EVICTION_REASONS = new Set([
  "Evicted",
  "NodeAffinity",
  "NodeLost",
  "NodeShutdown",
  "Preempting",
  "Shutdown",
  "TaintToleration",
  "Terminated",
  "UnexpectedAdmissionError",
]);

export function absentComponent(ref: ObjectRef, isExpected: boolean): ComponentStatus {
  const errors = isExpected ? ["it does not exist"] : [];
  const state = isExpected ? "error" : "disabled";
  return { state, ref, phases: {}, images: {}, errors, warnings: [] };
}

export function judgeComponent(
  ref: ObjectRef,
  workload: KubeObject,
  allPods: readonly KubeObject[],
): ComponentStatus {
  const pods = allPods.filter((pod) => !pod.metadata.deletionTimestamp);
  const counts = countsOf(workload);
  const readiness = readinessOf(workload);
  const errors = readiness.state === "ready" ? [] : [readiness.reason];
  const warnings: string[] = [];
  // With the OnDelete strategy, a rollout counts as ready although pods are out of date.
  if (readiness.state === "ready" && counts.updated < counts.desired) {
    warnings.push(`${counts.updated} of ${count(counts.desired, "pod")} updated`);
  }
  for (const pod of pods) {
    const finding = judgePod(pod);
    const findings = finding?.isError ? errors : warnings;
    if (finding) findings.push(`Pod ${pod.metadata.name}: ${finding.text}`);
  }
  return {
    state: errors.length > 0 ? "error" : warnings.length > 0 ? "warning" : "ok",
    ref,
    pods: counts,
    phases: tally(pods.map(phaseOf)),
    images: tally(pods.flatMap(imagesOf)),
    errors,
    warnings,
  };
}

function countsOf(workload: KubeObject): PodCounts {
  const counter = (name: string): number => numberAt(workload, "status", name) ?? 0;
  return workload.kind === "DaemonSet"
    ? {
        desired: counter("desiredNumberScheduled"),
        ready: counter("numberReady"),
        available: counter("numberAvailable"),
        updated: counter("updatedNumberScheduled"),
      }
    : {
        desired: numberAt(workload, "spec", "replicas") ?? 1,
        ready: counter("readyReplicas"),
        available: counter("availableReplicas"),
        updated: counter("updatedReplicas"),
      };
}

function judgePod(pod: KubeObject): { isError: boolean; text: string } | undefined {
  const trouble = podTrouble(pod);
  switch (phaseOf(pod)) {
    case "Pending":
      return { isError: false, text: trouble ?? "it is Pending" };
    case "Failed":
      if (EVICTION_REASONS.has(textAt(pod, "status", "reason") ?? "")) return undefined;
      return { isError: true, text: trouble ?? "it has failed" };
    case "Running":
      if (trueCondition(pod, "Ready")) return undefined;
      return { isError: true, text: trouble ?? "it is running but not ready" };
    default:
      return undefined;
  }
}

function phaseOf(pod: KubeObject): string {
  return textAt(pod, "status", "phase") ?? "Pending";
}

function imagesOf(pod: KubeObject): string[] {
  return listAt(pod, "spec", "containers").flatMap((container) => textAt(container, "image") ?? []);
}

function tally(words: readonly string[]): Record<string, number> {
  const counts = new Map<string, number>();
  for (const word of words.toSorted()) counts.set(word, (counts.get(word) ?? 0) + 1);
  return Object.fromEntries(counts);
}

const SECRET_NAME = /(secret|password|token|(access|api|private)[-_]?key)$/i;
/** These name a Secret, and hold none. */
const REFERENCE_NAME = /^(existing|use)secret$/i;

/** Stored values as JSON, with `***` for private keys and credentials. */
export function maskValues(table: Values, path: readonly string[] = []): Record<string, Json> {
  // An environment variable says what it holds in the field beside its value.
  const nameOf = (key: string): string =>
    key === "value" && typeof table["name"] === "string" ? table["name"] : key;
  return Object.fromEntries(
    Object.entries(table).map(([key, value]) => [key, mask(value, [...path, nameOf(key)])]),
  );
}

function mask(value: unknown, path: readonly string[]): Json {
  if (Array.isArray(value)) return value.map((item) => mask(item, path));
  if (isRecord(value)) return maskValues(value, path);
  if (value === null || value === "" || typeof value === "boolean") return value;
  if (isSecretPath(path) || (typeof value === "string" && holdsPrivateKey(value))) return "***";
  return typeof value === "bigint" ? String(value) : (value as Json);
}

function isSecretPath(path: readonly string[]): boolean {
  const name = path.at(-1) ?? "";
  if (name === "key") return path.includes("tls") && !path.includes("caBundle");
  return SECRET_NAME.test(name) && !REFERENCE_NAME.test(name);
}

function holdsPrivateKey(text: string): boolean {
  return [text, Buffer.from(text, "base64").toString()].some((form) =>
    form.includes("PRIVATE KEY"),
  );
}
