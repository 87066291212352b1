import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll } from "vitest";
import { connect, KubewrightError, type Change, type Cluster } from "kubewright";
import { Helm } from "kubewright/helm";
import type { TestCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";

/** A chart folder. Names without a folder are templates, and objects are written as JSON. */
export function chartOf(files: Record<string, string | object>, version = "1.0.0") {
  const entries = Object.entries(files).map(([name, content]) => [
    name.includes("/") ? name : `templates/${name}`,
    typeof content === "string" ? content : JSON.stringify(content, null, 2),
  ]);
  const head = `apiVersion: v2\nname: demo\nversion: ${version}\nappVersion: "2.5"\n`;
  return tempFolder({ "Chart.yaml": head, ...Object.fromEntries(entries) });
}

export function configMap(name: string, data: object = {}, annotations?: object) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations }, data };
}

export function deployment(name: string) {
  const labels = { app: name };
  const main = { name: "main", image: "app:1", readinessProbe: { tcpSocket: { port: 80 } } };
  const pod = { metadata: { labels }, spec: { containers: [main] } };
  const spec = { selector: { matchLabels: labels }, template: pod };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

export function crd(group: string, versions = ["v1"], annotations?: object) {
  const schema = {
    openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}`, annotations },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: versions.map((name, index) => ({ name, served: true, storage: !index, schema })),
    },
  };
}

export function useHelm(local: TestCluster) {
  const made = {} as { cluster: Cluster; helm: Helm };
  beforeAll(() => {
    made.cluster = connect({ kubeconfig: local.kubeconfig });
    made.helm = new Helm(made.cluster);
  });
  afterAll(() => made.cluster.close());
  return made;
}

export function outline({ changes }: { changes: readonly Change[] }) {
  return changes.map(({ action, ref }) => `${action} ${ref.kind} ${ref.name}`);
}

export async function failureOf(call: Promise<unknown>) {
  const error = await call.then(
    () => new Error("The call succeeded."),
    (reason: unknown) => reason,
  );
  if (error instanceof KubewrightError) return error;
  throw error;
}

/** Runs a TypeScript file as a process of its own, on one cluster. */
export function runScript(args: readonly string[], kubeconfigPath: string) {
  const { PATH, TMPDIR } = process.env;
  const env = { PATH, TMPDIR, HOME: TMPDIR, KUBECONFIG: kubeconfigPath };
  const cwd = fileURLToPath(new URL("../../..", import.meta.url));
  return promisify(execFile)(process.execPath, ["--import", "tsx", ...args], { cwd, env });
}
