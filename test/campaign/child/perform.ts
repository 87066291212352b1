import { Applier, type CallOptions, type Cluster } from "../../../src/index.js";
import type { Helm } from "../../../src/helm/index.js";
import type { Call } from "./job.js";

export async function perform(cluster: Cluster, call: Call, limits: CallOptions): Promise<unknown> {
  switch (call.api) {
    case "apply":
      return new Applier(cluster).apply(call.manifests, { ...call.options, ...limits });
    case "delete":
      return new Applier(cluster).delete({ ...call.options, ...limits });
    case "install":
      return (await helmOn(cluster)).install({ ...call.options, ...limits });
    case "rollback":
      return (await helmOn(cluster)).rollback({ ...call.options, ...limits });
    case "uninstall":
      return (await helmOn(cluster)).uninstall({ ...call.options, ...limits });
    case "cilium": {
      const { Cilium } = await import("../../../src/cilium/index.js");
      const cilium = new Cilium(cluster, { namespace: call.namespace });
      return cilium.install({ ...call.options, ...limits });
    }
    case "stack": {
      const { Stack } = await import("../../../src/stack/index.js");
      return new Stack(cluster, call.stack)[call.verb]({ ...call.options, ...limits });
    }
  }
}

async function helmOn(cluster: Cluster): Promise<Helm> {
  const { Helm } = await import("../../../src/helm/index.js");
  return new Helm(cluster);
}
