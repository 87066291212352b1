// Arguments: the folder of the corpus's charts, then a kubeconfig for each cluster.
import { join } from "node:path";
import { connect } from "kubewright";
import { applyInWaves, Stack } from "kubewright/stack";

const [charts = "", ...kubeconfigs] = process.argv.slice(2);

/** The clusters share an API server, so each keeps to a namespace and to names of its own. */
function stackOn(kubeconfigPath: string, namespace: string): Stack {
  const ingress = {
    name: namespace,
    namespace,
    chart: join(charts, "ingress-nginx-4.15.1.tgz"),
    values: {
      controller: {
        ingressClassResource: { name: namespace },
        service: { type: "ClusterIP" },
        admissionWebhooks: { enabled: false },
      },
    },
  };
  const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
  return new Stack(connect({ kubeconfigPath }), {
    name: "platform",
    namespace,
    parts: {
      home: { manifests: home, namespace },
      ingress: { helm: ingress },
      database: { helm: { namespace, chart: join(charts, "postgresql-17.1.0.tgz") } },
    },
  });
}

// No cluster is closed early, so all that each holds counts towards the peak.
const stacks = kubeconfigs.map((path, index) => stackOn(path, `cluster-${index}`));
const waves = [stacks.slice(0, 1), stacks.slice(1, 10), stacks.slice(10)];
await applyInWaves(waves, { waitForRollout: false });
