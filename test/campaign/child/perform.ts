import { Applier, type CallOptions, type Cluster } from "../../../src/index.js";
import type { Call } from "./job.js";

export async function perform(cluster: Cluster, call: Call, limits: CallOptions): Promise<unknown> {
  switch (call.api) {
    case "apply":
      return new Applier(cluster).apply(call.manifests, { ...call.options, ...limits });
    case "helm": {
      const { Helm } = await import("../../../src/helm/index.js");
      return new Helm(cluster).install({ ...call.options, ...limits });
    }
    case "cilium": {
      const { Cilium } = await import("../../../src/cilium/index.js");
      const cilium = new Cilium(cluster, { namespace: call.namespace });
      return cilium.install({ ...call.options, ...limits });
    }
  }
}
