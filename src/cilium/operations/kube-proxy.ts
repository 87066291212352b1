import { isOutdated } from "../../apply/wait/status.js";
import type { CallOptions } from "../../core/deadline.js";
import type { KubeObject } from "../../core/object.js";
import { numberAt } from "../../manifest/read-field.js";
import { formatRef } from "../../manifest/ref.js";
import type { Installation } from "../installation.js";
import { isParked, KUBE_PROXY, park, type Parking, restore } from "../workloads/park.js";
import { readSettings } from "./config.js";
import { operate, type OperationOptions, type OperationResult } from "./operation.js";

/** Names kube-proxy's DaemonSet. */
export interface KubeProxyRef {
  /** The default is `kube-proxy`. */
  readonly name?: string;
  /** The default is `kube-system`, whatever Cilium's namespace is. */
  readonly namespace?: string;
}

/** Options of `KubeProxy.park` and `KubeProxy.restore`. */
export interface KubeProxyOptions extends KubeProxyRef, OperationOptions {}

/** Stops and restarts kube-proxy. Its DaemonSet stays, so nothing is lost. */
export class KubeProxy {
  readonly #installation: Installation;

  /** @internal */
  constructor(installation: Installation) {
    this.#installation = installation;
  }

  /** Gives the DaemonSet a node selector that no node matches, and waits for its pods to stop. */
  park(options: KubeProxyOptions = {}): Promise<OperationResult> {
    const parking = parkingOf(options);
    const { ref } = parking;
    return operate(this.#installation, options, async (operation) => {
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
  restore(options: KubeProxyOptions = {}): Promise<OperationResult> {
    const parking = parkingOf(options);
    const { ref } = parking;
    return operate(this.#installation, options, async (operation) => {
      const change = await restore(operation.run, parking, { dryRun: operation.dryRun });
      operation.changes.push(change ?? { action: "skip", ref, reason: "it does not exist" });
      if (change) await operation.settle([ref]);
    });
  }

  /** Whether the DaemonSet exists and has the selector. */
  async isParked(options: KubeProxyRef & CallOptions = {}): Promise<boolean> {
    const { signal, timeoutMs } = options;
    const parking = parkingOf(options);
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
