import type { dynamic } from "@pulumi/pulumi";
import { KubewrightError } from "../../core/internal.js";
import { Lifecycle } from "../provider/lifecycle.js";
import { ciliumInstallAdapter } from "./cilium-install.js";
import { helmReleaseAdapter } from "./helm-release.js";
import { manifestsAdapter } from "./manifests.js";
import { meshConnectionAdapter } from "./mesh-connection.js";

/** The stub in every stored state calls this, so its name and its argument can never change. */
export function providerFor(kind: string): dynamic.ResourceProvider {
  if (kind === manifestsAdapter.kind) return new Lifecycle(manifestsAdapter);
  if (kind === helmReleaseAdapter.kind) return new Lifecycle(helmReleaseAdapter);
  if (kind === ciliumInstallAdapter.kind) return new Lifecycle(ciliumInstallAdapter);
  if (kind === meshConnectionAdapter.kind) return new Lifecycle(meshConnectionAdapter);
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `This kubewright has no resource named ${kind}. Upgrade kubewright.`,
  );
}
