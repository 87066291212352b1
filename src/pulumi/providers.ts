import type { dynamic } from "@pulumi/pulumi";
import { KubewrightError } from "../core/internal.js";
import { ciliumInstallAdapter } from "./adapters/cilium-install.js";
import { helmReleaseAdapter } from "./adapters/helm-release.js";
import { manifestsAdapter } from "./adapters/manifests.js";
import { meshConnectionAdapter } from "./adapters/mesh-connection.js";
import { Lifecycle } from "./provider/lifecycle.js";

/** The stub in every stored state calls this, so its name and its argument can never change. */
export function providerFor(kind: string): dynamic.ResourceProvider {
  switch (kind) {
    case "Manifests":
      return new Lifecycle(manifestsAdapter);
    case "HelmRelease":
      return new Lifecycle(helmReleaseAdapter);
    case "CiliumInstall":
      return new Lifecycle(ciliumInstallAdapter);
    case "CiliumMeshConnection":
      return new Lifecycle(meshConnectionAdapter);
    default:
      throw new KubewrightError(
        "UNREADABLE_RECORD",
        `This kubewright has no resource named ${kind}. Upgrade kubewright.`,
      );
  }
}
