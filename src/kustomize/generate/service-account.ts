import type { KubeObject } from "../../core/internal.js";
import { setOrigin } from "../../manifest/internal.js";
import { type Shaped, struct, text } from "../load/shape.js";
import { newResource, type Provenance } from "../resource.js";
import type { Scope } from "../steps/step.js";
import { absorb } from "./absorb.js";

export const IAM_POLICY = struct({
  cloud: text,
  kubernetesService: struct({ name: text, namespace: text }),
  serviceAccount: struct({ name: text, projectId: text }),
});

/** The IAMPolicyGenerator: a ServiceAccount that acts as one of Google Cloud's. */
export async function generateServiceAccount(
  { cloud, kubernetesService, serviceAccount, entry }: Shaped<typeof IAM_POLICY>,
  madeBy: Provenance,
  { resources }: Scope,
): Promise<void> {
  if (cloud !== "gke") throw entry.at("cloud").error("This must be gke.");
  const { name, namespace } = kubernetesService;
  const account = `${serviceAccount.name}@${serviceAccount.projectId}.iam.gserviceaccount.com`;
  const object: KubeObject = {
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: {
      name,
      ...(namespace && { namespace }),
      annotations: { "iam.gke.io/gcp-service-account": account },
    },
  };
  setOrigin(object, { locate: () => entry.source, warnings: [] });
  await entry.run(() => absorb(resources, { ...newResource(object), madeBy }));
}
