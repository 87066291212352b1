// Plans a platform before its cluster exists, then applies, changes and destroys it as one stack.
import { copyFile, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connect, formatPlan, reportProgress } from "kubewright";
import { Stack } from "kubewright/stack";
import { startLocalCluster } from "kubewright/testing";

const { stdout } = process;
const color = process.argv.includes("--color") || (stdout.isTTY ? stdout.hasColors() : false);
const step = (title: string): void => console.log(`\n# ${title}`);
const file = (path: string): string => fileURLToPath(new URL(`demo/${path}`, import.meta.url));

const folder = await mkdtemp(join(tmpdir(), "kubewright-demo-"));
const kubeconfigPath = join(folder, "kubeconfig"); // It does not exist yet.
const cluster = connect({ kubeconfigPath });

/** The stack works out the order of its parts. Only the shop's need of an issuer has to be said. */
function platform(season: "spring" | "summer"): Stack {
  const certs = { chart: file("charts/cert-manager"), namespace: "certs", createNamespace: true };
  return new Stack(cluster, {
    name: "platform",
    parts: {
      network: { cilium: { chart: file("charts/cilium") } },
      certs: { helm: certs },
      issuer: { files: file("issuer.yaml") },
      shop: { kustomize: file(`shop/${season}`), needs: ["issuer"] },
    },
  });
}
const [spring, summer] = [platform("spring"), platform("summer")];

step("A plan for a cluster that does not exist yet");
const firstPlan = await spring.plan({ allowUnreachable: true });
// Its summary and its order. All the new manifests follow those.
console.log(formatPlan(firstPlan, { color }).split("\n\n", 2).join("\n\n"));

step("Starting a real control plane on loopback. Its pods are simulated.");
const local = await startLocalCluster({ onProgress: ({ message }) => console.log(message) });
local.addPodRule(() => ({ state: "ready", afterMs: 500 }));
reportProgress(cluster, { stream: stdout, color });
try {
  await copyFile(local.kubeconfigPath, kubeconfigPath);

  step("One call does what that plan says");
  await spring.apply({ plan: firstPlan });

  step("A plan for the summer: a new image, a new password, and the sale is over");
  const plan = await summer.plan();
  console.log(formatPlan(plan, { color, context: 1 }));

  step("Applying it");
  await summer.apply({ plan });

  step("One more plan finds nothing to do");
  console.log(formatPlan(await summer.plan(), { color }).split("\n")[0]);

  step("Destroying the stack in reverse, so that the network goes last");
  await summer.destroy({ allowDelete: ["CustomResourceDefinition"] });
} finally {
  await cluster.close();
  await Promise.all([local.stop(), rm(folder, { recursive: true })]);
}
