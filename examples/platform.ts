// Applies a base with two overlays, an encrypted Secret and a patched chart to a local cluster,
// and then again with no change: `tsx examples/platform.ts`.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import {
  Applier,
  type CallResult,
  type Cluster,
  connect,
  type Decrypt,
  readManifests,
  reportProgress,
} from "kubewright";
import { Helm } from "kubewright/helm";
import { buildKustomization } from "kubewright/kustomize";
import { startLocalCluster } from "../tools/local-cluster/cluster.js";
import { findProgram } from "../tools/local-cluster/programs.js";

const PLATFORM = fileURLToPath(new URL("platform", import.meta.url));
const run = promisify(execFile);

/** A real repository has this file checked in, and its key elsewhere. */
async function encryptSecret(file: string): Promise<Decrypt> {
  const [sops, keygen] = await Promise.all([findProgram("sops"), findProgram("age-keygen")]);
  const { stdout: key } = await run(keygen);
  const [recipient = ""] = /age1\w+/.exec(key) ?? [];
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "database" } };
  await writeFile(file, JSON.stringify({ ...secret, stringData: { PASSWORD: randomUUID() } }));
  await run(sops, ["encrypt", "--in-place", "--age", recipient, file]);
  const env = { ...process.env, SOPS_AGE_KEY: key };
  return async (_text, path) => (await run(sops, ["decrypt", path], { env })).stdout;
}

async function deploy(cluster: Cluster, secrets: string, decrypt: Decrypt): Promise<boolean> {
  const results: CallResult[] = [];
  for (const namespace of ["staging", "production"]) {
    const objects = [
      ...(await buildKustomization(join(PLATFORM, "overlays", namespace))),
      ...(await readManifests(secrets, { decrypt })),
    ];
    results.push(await new Applier(cluster).apply(objects, { set: "web", namespace }));
  }
  // The chart has no value for this field.
  const patch = [{ op: "add", path: "/spec/template/spec/enableServiceLinks", value: false }];
  const cache = await new Helm(cluster).install({
    name: "cache",
    namespace: "production",
    chart: join(PLATFORM, "chart"),
    patches: [{ target: { kind: "Deployment", name: "cache" }, patch }],
  });
  return [...results, cache].some(({ hasChanges }) => hasChanges);
}

const secrets = await mkdtemp(join(tmpdir(), "platform-"));
const local = await startLocalCluster();
const cluster = connect({ kubeconfig: local.kubeconfig });
const stopReporting = reportProgress(cluster, { stream: process.stdout });
try {
  const decrypt = await encryptSecret(join(secrets, "database.json"));
  for (const pass of ["first", "second"]) {
    const hasChanges = await deploy(cluster, secrets, decrypt);
    console.log(`\nThe ${pass} pass changed ${hasChanges ? "the cluster" : "nothing"}.\n`);
  }
} finally {
  stopReporting();
  await cluster.close();
  await local.stop();
  await rm(secrets, { recursive: true });
}
