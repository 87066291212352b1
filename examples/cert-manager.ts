// Plans, installs and removes cert-manager and an issuer:
// `tsx examples/cert-manager.ts [CHART [VALUES_FILE...]]`.
// It uninstalls at the end, so point kubectl's configuration at a cluster that you can spare.
import { Applier, connect, formatPlan, reportProgress } from "kubewright";
import { Helm } from "kubewright/helm";

const ISSUER = `
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: self-signed
spec:
  selfSigned: {}
`;

const [chart, ...valuesFiles] = process.argv.slice(2);
const release = {
  name: "cert-manager",
  namespace: "cert-manager",
  createNamespace: true,
  chart: chart ?? { repository: "https://charts.jetstack.io", name: "cert-manager" },
  valuesFiles,
  values: { crds: { enabled: true } },
};

const cluster = connect();
const stopReporting = reportProgress(cluster, { stream: process.stdout });
try {
  const helm = new Helm(cluster);
  const applier = new Applier(cluster);

  // Neither the namespace nor the kind ClusterIssuer exists yet.
  console.log(formatPlan(await helm.plan(release)));
  console.log(formatPlan(await applier.plan(ISSUER)));

  await helm.install(release);
  // The apply waits until cert-manager's webhook answers.
  await applier.apply(ISSUER);
  const issuer = { apiVersion: "cert-manager.io/v1", kind: "ClusterIssuer", name: "self-signed" };
  await applier.waitFor(issuer, { condition: "Ready" });

  await applier.delete(ISSUER);
  const { changes } = await helm.uninstall(release);
  for (const change of changes) {
    if (change.action === "skip") console.log(`Kept ${change.ref.name}: ${change.reason}`);
  }
} finally {
  stopReporting();
  await cluster.close();
}
