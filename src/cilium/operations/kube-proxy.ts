import { isOutdated } from "../../apply/wait/status.js";
import type { CallOptions } from "../../core/deadline.js";
import type { KubeObject } from "../../core/object.js";
import {
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  didYouMean,
  namespaceName,
  nonEmptyString,
  type OtherKeys,
  parseOptions,
  type Table,
} from "../../core/options.js";
import { numberAt } from "../../manifest/read-field.js";
import { formatRef } from "../../manifest/ref.js";
import type { Installation } from "../installation.js";
import { isParked, KUBE_PROXY, park, type Parking, restore } from "../workloads/park.js";
import { readSettings } from "./config.js";
import {
  operate,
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

  /** Gives the DaemonSet a node selector that no node matches, and waits for its pods to stop. */
  async park(options: KubeProxyOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("kubeProxy.park", options, KUBE_PROXY_OPTIONS, BESIDE_PARKING);
    const parking = parkingOf(parsed);
    const { ref } = parking;
    return operate(this.#installation, parsed, async (operation) => {
      const { run, dryRun } = operation;
      const { signal } = run;
      const settings = await readSettings(this.#installation, { signal });
      if (settings && !["true", "strict"].includes(settings["kube-proxy-replacement"] ?? "")) {
        operation.warn(
          `Cilium does not replace kube-proxy, so Services need ${formatRef(ref)}. Set kubeProxyReplacement, k8sServiceHost and k8sServicePort, or restore it.`,
          ref,
        );
      }
      const change = await park(run, parking, { dryRun });
      operation.changes.push(change ?? { action: "skip", ref, reason: "it does not exist" });
      if (!change || dryRun || !run.settings.waitForRollout) return;
      await run.waiter.until(ref, { predicate: hasNoPods }, { signal });
    });
  }

  /** Removes that selector, and waits for the pods to be ready. */
  async restore(options: KubeProxyOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("kubeProxy.restore", options, KUBE_PROXY_OPTIONS, BESIDE_PARKING);
    const parking = parkingOf(parsed);
    const { ref } = parking;
    return operate(this.#installation, parsed, async (operation) => {
      const change = await restore(operation.run, parking, { dryRun: operation.dryRun });
      operation.changes.push(change ?? { action: "skip", ref, reason: "it does not exist" });
      if (change) await operation.settle([ref]);
    });
  }

  /** Whether the DaemonSet exists and has the selector. */
  async isParked(options: KubeProxyRef & CallOptions = {}): Promise<boolean> {
    const table: Table<KubeProxyRef & CallOptions> = { ...KUBE_PROXY_REF, ...CALL_OPTIONS };
    const { signal, timeoutMs, ...named } = parseOptions(
      "kubeProxy.isParked",
      options,
      table,
      BESIDE_PARKING,
    );
    const parking = parkingOf(named);
    const daemonSet = await this.#installation.cluster.get(parking.ref, { signal, timeoutMs });
    return daemonSet !== undefined && isParked(daemonSet, parking);
  }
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
