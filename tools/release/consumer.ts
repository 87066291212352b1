/** The main job and a chart, as a user's program. `load` is `require` or `await import`. */
export function consumerSource(load: string): string {
  return `
async function main() {
  const assert = ${load}("node:assert");
  const { Applier, connect, KubewrightError } = ${load}("kubewright");
  const { Helm } = ${load}("kubewright/helm");
  const { Cilium } = ${load}("kubewright/cilium");
  const [manifests, chart, name] = process.argv.slice(2);

  const cluster = connect();
  const applier = new Applier(cluster);
  const set = { set: name, namespace: "shop" };
  const objects = await (${load}("kubewright")).readManifests(manifests);
  await applier.apply(objects, { ...set, adopt: true });
  assert.strictEqual((await applier.plan(objects, set)).hasChanges, false);

  const helm = new Helm(cluster);
  const { changes } = await helm.install({ name, namespace: "shop", chart });
  assert.deepStrictEqual(changes.map((change) => change.action), ["create"]);
  await assert.rejects(helm.install({ name, namespace: "shop", chart: "missing" }), KubewrightError);
  assert.strictEqual((await new Cilium(cluster).status()).installed, false);
}
// A call that never settles would otherwise let the process end with 0.
process.exitCode = 1;
main().then(() => (process.exitCode = 0));
`;
}

/** A user's test, which must also end by itself once it has stopped its cluster. */
export function testerSource(load: string): string {
  return `
async function main() {
  const assert = ${load}("node:assert");
  const { Applier, connect, KubewrightError } = ${load}("kubewright");
  const { startLocalCluster } = ${load}("kubewright/testing");

  await assert.rejects(startLocalCluster({ nodes: -1 }), KubewrightError);
  const local = await startLocalCluster({ controllers: false, nodes: 1 });
  const cluster = connect({ kubeconfig: local.kubeconfig });
  const spec = { nodeName: "node-1", containers: [{ name: "app", image: "app:1" }] };
  await new Applier(cluster).apply([{ apiVersion: "v1", kind: "Pod", metadata: { name: "a" }, spec }]);
  const pod = await cluster.get({ apiVersion: "v1", kind: "Pod", name: "a", namespace: "default" });
  assert.strictEqual(pod.status.phase, "Running");
  await cluster.close();
  await local.stop();
}
process.exitCode = 1;
main().then(() => (process.exitCode = 0));
`;
}

/** Its template needs libraries that are loaded on first use, which a bundler must still find. */
export const CHART_FILES: Readonly<Record<string, string>> = {
  "Chart.yaml": "{apiVersion: v2, name: probe, version: 1.0.0}",
  "values.schema.json": '{"type": "object"}',
  "templates/secret.yaml": `
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData:
  word: {{ regexReplaceAll "a+" "banana" "o" }}
  toml: {{ (fromToml "a = 1").a | quote }}
  ca: {{ (genCA "probe" 1).Cert | quote }}
`,
};
