import { isOutdated, sendPatch } from "../../apply/internal.js";
import {
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  type KubeObject,
  namespaceName,
  nonEmptyString,
  type ObjectRef,
  type OtherKeys,
  parseOptions,
  type Table,
} from "../../core/internal.js";
import { formatRef, listAt, numberAt } from "../../manifest/internal.js";
import { refuse } from "../guards/checks.js";
import { hasApiAddress, replacesKubeProxy, setupOf } from "../guards/setup.js";
import type { Installation } from "../lifecycle/current.js";
import { workloadRef } from "../workloads/components.js";
import { readSettings } from "../workloads/config-map.js";
import { isParked, KUBE_PROXY, type Parking, parkingPatch } from "../workloads/park.js";
import {
  operate,
  type Operation,
  OPERATION_OPTIONS,
  type OperationOptions,
  type OperationResult,
} from "./operation.js";

/** Names kube-proxy's DaemonSet. */
export interface KubeProxyRef {
  /** The default is `kube-proxy`. */
  readonly name?: string;
  /** The default is `kube-system`, whatever Cilium's namespace is. */
  readonly namespace?: string;
}

/** Options of `KubeProxy.park` and `KubeProxy.restore`. */
export interface KubeProxyOptions extends KubeProxyRef, OperationOptions {
  /** Parks kube-proxy although Cilium does not replace it, which stops Services until it does. */
  readonly allowDatapathChange?: boolean;
}

const KUBE_PROXY_REF: Table<KubeProxyRef> = { name: nonEmptyString, namespace: namespaceName };

const KUBE_PROXY_OPTIONS: Table<KubeProxyOptions> = {
  ...KUBE_PROXY_REF,
  ...OPERATION_OPTIONS,
  allowDatapathChange: boolean,
};

const BESIDE_PARKING: OtherKeys = {
  siblings: KUBE_PROXY_OPTIONS,
  hints: { ...CALL_HINTS, wait: didYouMean("waitForRollout") },
};

/** Stops and restarts kube-proxy. Its DaemonSet stays, so nothing is lost. */
export class KubeProxy {
  readonly #installation: Installation;

  /** @internal */
  constructor(installation: Installation) {
    this.#installation = installation;
  }

  /**
   * Gives the DaemonSet a node selector that no node matches, and waits for its pods to stop. It
   * fails with `UNSAFE_CHANGE` unless Cilium replaces kube-proxy.
   */
  async park(options: KubeProxyOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("kubeProxy.park", options, KUBE_PROXY_OPTIONS, BESIDE_PARKING);
    return this.#setParked(true, parsed);
  }

  /** Removes that selector, and waits for the pods to be ready. */
  async restore(options: KubeProxyOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("kubeProxy.restore", options, KUBE_PROXY_OPTIONS, BESIDE_PARKING);
    return this.#setParked(false, parsed);
  }

  /** Whether the DaemonSet exists and has the selector. */
  async isParked(options: KubeProxyRef & CallOptions = {}): Promise<boolean> {
    const table: Table<KubeProxyRef & CallOptions> = { ...KUBE_PROXY_REF, ...CALL_OPTIONS };
    const parsed = parseOptions("kubeProxy.isParked", options, table, BESIDE_PARKING);
    const { signal, timeoutMs } = parsed;
    const parking = parkingOf(parsed);
    const daemonSet = await this.#installation.cluster.get(parking.ref, { signal, timeoutMs });
    return daemonSet !== undefined && isParked(daemonSet, parking);
  }

  #setParked(
    parked: boolean,
    { name, namespace, ...options }: KubeProxyOptions,
  ): Promise<OperationResult> {
    const parking = parkingOf({ name, namespace });
    const { ref } = parking;
    return operate(this.#installation, options, async (operation) => {
      const { run, dryRun, changes } = operation;
      const { signal } = run;
      const live = await run.cluster.get(ref, { signal });
      if (!live) return void changes.push({ action: "skip", ref, reason: "it does not exist" });
      if (parked && !isParked(live, parking) && !options.allowDatapathChange) {
        await awaitReplacement(operation, ref);
      }
      const patch = parkingPatch(live, parking, parked);
      if (patch && !dryRun) await sendPatch(run, patch);
      changes.push(patch?.change ?? { action: "unchanged", ref });
      if (!parked) return operation.waitForRollout([ref]);
      if (dryRun || !run.settings.waitForRollout) return;
      await run.waiter.until(ref, { predicate: hasNoPods }, { signal });
    });
  }
}

/** Refuses unless the agents do kube-proxy's work, and waits for any that are still rolling. */
async function awaitReplacement(operation: Operation, kubeProxy: ObjectRef): Promise<void> {
  const { installation, run } = operation;
  const agentRef = workloadRef("agent", installation.namespace);
  const [stored = {}, agents] = await Promise.all([
    readSettings(installation, run.signal),
    run.cluster.get(agentRef, { signal: run.signal }),
  ]);
  const [container] = listAt(agents, "spec", "template", "spec", "containers");
  const flags = { extraEnv: listAt(container, "env"), extraArgs: listAt(container, "args") };
  const setup = setupOf(stored, flags);
  const problem = [
    !agents && `there is no ${formatRef(agentRef)}`,
    !replacesKubeProxy(setup.settings) && "Cilium does not replace kube-proxy",
    !hasApiAddress(setup) && "Cilium's agents reach the API server through it",
  ].find(Boolean);
  if (problem) {
    refuse([
      `Services need ${formatRef(kubeProxy)}, since ${problem}. First install or upgrade Cilium with ` +
        "kubeProxyReplacement: true, k8sServiceHost and k8sServicePort. To park it anyway, pass " +
        "allowDatapathChange.",
    ]);
  }
  await operation.waitForRollout([agentRef]);
}

function parkingOf(given: KubeProxyRef): Parking {
  const { name = KUBE_PROXY.ref.name, namespace = KUBE_PROXY.ref.namespace } = given;
  return { ...KUBE_PROXY, ref: { ...KUBE_PROXY.ref, name, namespace } };
}

/** A DaemonSet that wants no pods counts as rolled out while the old ones still run. */
function hasNoPods(daemonSet: KubeObject): boolean {
  const counters = ["currentNumberScheduled", "numberMisscheduled"];
  return !isOutdated(daemonSet) && counters.every((name) => !numberAt(daemonSet, "status", name));
}
