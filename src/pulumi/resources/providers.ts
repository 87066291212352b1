import type { dynamic } from "@pulumi/pulumi";
import { KubewrightError } from "../../core/internal.js";
import { Lifecycle } from "../provider/lifecycle.js";
import { ciliumInstallAdapter } from "./cilium-install.js";
import { helmReleaseAdapter } from "./helm-release.js";
import { manifestsAdapter } from "./manifests.js";
import { meshConnectionAdapter } from "./mesh-connection.js";

const ADAPTERS = [
  manifestsAdapter,
  helmReleaseAdapter,
  ciliumInstallAdapter,
  meshConnectionAdapter,
];

/** The stub in every stored state calls this, so its name and its argument can never change. */
export function providerFor(kind: string): dynamic.ResourceProvider {
  const adapter = ADAPTERS.find((each) => each.kind === kind);
  if (adapter) return new Lifecycle(adapter);
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `This kubewright has no resource named ${kind}. Upgrade kubewright.`,
  );
}
