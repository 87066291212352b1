// Takes a local cluster from empty to ready, changes it under a plan, and cleans up.
import { fileURLToPath } from "node:url";
import {
  Applier,
  connect,
  formatPlan,
  type KubeObject,
  parseManifests,
  readManifests,
  reportProgress,
} from "kubewright";
import { startLocalCluster } from "kubewright/testing";

const { stdout } = process;
const color = process.argv.includes("--color") || (stdout.isTTY ? stdout.hasColors() : false);

function step(title: string): void {
  console.log(`\n# ${title}`);
}

/** A new image, a new password, and one promotion fewer. */
function nextRelease(manifests: KubeObject[]): KubeObject[] {
  return manifests
    .filter(({ metadata }) => metadata.name !== "spring-sale")
    .flatMap((manifest) =>
      parseManifests(
        JSON.stringify(manifest)
          .replace("storefront:1.4.0", "storefront:1.5.0")
          .replace("first-example-password", "second-example-password"),
      ),
    );
}

step("Starting a real control plane on loopback. Its pods are simulated.");
const local = await startLocalCluster({ onProgress: ({ message }) => console.log(message) });
local.addPodRule((pod) => ({
  state: pod.metadata.name.startsWith("migrate") ? "succeeded" : "ready",
  afterMs: 800,
}));

const cluster = connect({ kubeconfig: local.kubeconfig });
const stopReporting = reportProgress(cluster, { stream: stdout, color });
try {
  const applier = new Applier(cluster);
  const manifests = await readManifests(fileURLToPath(new URL("shop", import.meta.url)));
  const shop = { set: "shop", namespace: "shop" };

  step("One call: a CRD, its resources and workloads, in scrambled order");
  await applier.apply(manifests, shop);

  step("The same call again changes nothing");
  await applier.apply(manifests, shop);

  step("A plan for the next release");
  const next = nextRelease(manifests);
  console.log(formatPlan(await applier.plan(next, shop), { color }));

  step("Applying it, which prunes what it dropped");
  await applier.apply(next, shop);

  step("Deleting the set");
  await applier.delete(shop);
} finally {
  stopReporting();
  await cluster.close();
  await local.stop();
}
