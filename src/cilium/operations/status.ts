import { podTrouble, readinessOf, type Run, trueCondition } from "../../apply/internal.js";
import { keyOf } from "../../client/internal.js";
import type { Cluster } from "../../cluster.js";
import {
  boolean,
  count,
  hasCode,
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
import {
  COMPONENT_NAMES,
  type ComponentName,
  configRef,
  workloadRef,
} from "../workloads/components.js";
import { ASK_OPTIONS, type AskOptions, askPods } from "./agents/ask.js";
import { type Findings, summarize, unanswered, type UncheckedPods } from "./agents/findings.js";
import { HEALTH } from "./agents/health.js";
import { type Installed, learnDecrypted, readInstalled } from "./installed.js";
import { maskValues } from "./mask-values.js";
import { withCall } from "./operation.js";
import { pollUntilClear } from "./poll.js";

/** Options of `Cilium.status`. */
export interface StatusOptions extends AskOptions {
  /** Waits until Cilium is installed and no component has an error or a warning. */
  readonly wait?: boolean;
  /** Lets the wait end although a component has warnings. */
  readonly ignoreWarnings?: boolean;
}

export const STATUS_OPTIONS: Table<StatusOptions> = {
  ...ASK_OPTIONS,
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
  /** Whether it is installed, nothing has an error, and no agent's answer is outstanding. */
  readonly ready: boolean;
  /** Whether it is ready and nothing is unchecked, so that every agent has said so itself. */
  readonly healthy: boolean;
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
  /** The agents that did not say how they are, and why. */
  readonly unchecked: readonly UncheckedPods[];
}

/** What the API server alone can tell. */
type Observed = Omit<CiliumStatus, "healthy" | "unchecked">;

/** A workload's status and its pods, which are undefined if they may not be listed. */
interface Component {
  readonly status: ComponentStatus;
  readonly pods: readonly KubeObject[] | undefined;
}

/** Gives nothing for a read that is forbidden, and notes that as a warning. */
type ReadIfAllowed = <T>(subject: string, read: Promise<T>) => Promise<T | undefined>;

export function readStatus(given: Installation, options: StatusOptions): Promise<CiliumStatus> {
  return withCall(given, options, async ({ run, installation }) => {
    let tries = 0;
    let census: Census | undefined;
    const read = async (): Promise<CiliumStatus> => {
      const { observed, agents } = await observe(run, installation);
      // A wait leaves the agents alone while something else is in its way.
      const isEarly = options.wait && obstaclesIn(observed, options).length > 0;
      if (!observed.installed || isEarly) return { ...observed, healthy: false, unchecked: [] };
      // A census reads every pod of the cluster. The first try is mostly the last, so it takes one.
      const [status, taken] = await Promise.all([
        withAgentsHealth(run, observed, agents, options),
        tries++ === 0 ? takeCensus(run) : undefined,
      ]);
      census = taken;
      return status;
    };
    const status = options.wait
      ? await pollUntilClear(run, {
          subject: "Cilium",
          ref: workloadRef("agent", installation.namespace),
          read,
          obstacles: (latest) => [...obstaclesIn(latest, options), ...unanswered(latest.unchecked)],
        })
      : await read();
    if (!status.installed) return status;
    census ??= await takeCensus(run);
    return { ...status, ...census, warnings: [...status.warnings, ...census.warnings] };
  });
}

type Census = Pick<CiliumStatus, "managedPods" | "warnings">;

async function takeCensus({ cluster, signal }: Run): Promise<Census> {
  const warnings: string[] = [];
  const ifAllowed = warningIfForbidden(warnings);
  const managedPods = await ifAllowed("all pods", countManagedPods(cluster, signal));
  return { ...(managedPods && { managedPods }), warnings };
}

async function withAgentsHealth(
  run: Run,
  observed: Observed,
  agents: Component["pods"],
  options: AskOptions,
): Promise<CiliumStatus> {
  const { answers, failures, unchecked } = await askPods(run, agents, HEALTH, options);
  const remarks = answers.flatMap(({ pod, answer }) => answer.map((each) => ({ pod, ...each })));
  const found = summarize([...failures, ...remarks], run.secrets.mask);
  const agent = withFindings(observed.components.agent, found);
  const ready = observed.ready && found.errors.length === 0 && unanswered(unchecked).length === 0;
  const healthy = ready && unchecked.length === 0;
  return { ...observed, ready, healthy, components: { ...observed.components, agent }, unchecked };
}

function withFindings(component: ComponentStatus, found: Findings): ComponentStatus {
  if (component.state === "disabled") return component;
  const errors = [...component.errors, ...found.errors];
  const warnings = [...component.warnings, ...found.warnings];
  return { ...component, state: stateOf({ errors, warnings }), errors, warnings };
}

function stateOf({ errors, warnings }: Findings): ComponentStatus["state"] {
  return errors.length > 0 ? "error" : warnings.length > 0 ? "warning" : "ok";
}

function obstaclesIn(status: Observed, { ignoreWarnings }: StatusOptions): string[] {
  if (!status.installed) return ["it is not installed"];
  const ofComponents = Object.values(status.components).flatMap(({ ref, errors, warnings }) =>
    [...errors, ...(ignoreWarnings ? [] : warnings)].map((text) => `${formatRef(ref)}: ${text}`),
  );
  return [...status.errors, ...ofComponents];
}

async function observe(
  run: Run,
  installation: Installation,
): Promise<{ observed: Observed; agents: Component["pods"] }> {
  const { signal } = run;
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
  if (release) learnDecrypted(run, release);
  const agent = found[COMPONENT_NAMES.indexOf("agent")];
  const hasAgents = agent !== undefined;
  // Without agents, a forbidden read of the release throws here: it must not count as absent.
  const installed = hasAgents || (await reading) !== undefined;
  const components = Object.fromEntries(
    COMPONENT_NAMES.map((name, index) => [
      name,
      found[index]?.status ??
        absentComponent(workloadRef(name, namespace), isExpected(name, release)),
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
  const hasFault = Object.values(components).some(({ state }) => state === "error");
  const observed: Observed = {
    installed,
    ready: installed && !hasFault && errors.length === 0,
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
  return { observed, agents: agent ? agent.pods : [] };
}

/** Undefined if the workload does not exist. */
export async function readComponent(
  { cluster, namespace }: Installation,
  name: ComponentName,
  signal: AbortSignal,
  ifAllowed: ReadIfAllowed,
): Promise<Component | undefined> {
  const ref = workloadRef(name, namespace);
  const workload = await cluster.get(ref, { signal });
  if (!workload) return undefined;
  const query = { apiVersion: "v1", kind: "Pod", namespace, labelSelector: selectorOf([workload]) };
  const pods = await ifAllowed(`the pods in ${namespace}`, cluster.list(query, { signal }));
  return { status: judgeComponent(ref, workload, pods ?? []), pods };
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
    state: stateOf({ errors, warnings }),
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

export function tally(words: readonly string[]): Record<string, number> {
  const counts = new Map<string, number>();
  for (const word of words.toSorted()) counts.set(word, (counts.get(word) ?? 0) + 1);
  return Object.fromEntries(counts);
}
