// The index.ts of a project made by `pulumi new typescript` and `npm install kubewright`.
import * as pulumi from "@pulumi/pulumi";
import { CiliumInstall, HelmRelease, Manifests } from "kubewright/pulumi";

const config = new pulumi.Config();

// Any output will do, such as that of a cluster which this same program creates.
const clusterStack = new pulumi.StackReference(config.require("clusterStack"));
const kubeconfig = clusterStack.requireOutput("kubeconfig").apply(String);

const cilium = new CiliumInstall("cilium", {
  kubeconfig,
  version: "1.19.6",
  values: { cluster: { name: pulumi.getStack() }, hubble: { relay: { enabled: true } } },
});

const certManager = new HelmRelease(
  "cert-manager",
  {
    kubeconfig,
    name: "cert-manager",
    namespace: "cert-manager",
    createNamespace: true,
    chart: { repository: "https://charts.jetstack.io", name: "cert-manager", version: "v1.19.1" },
    values: { crds: { enabled: true } },
  },
  { dependsOn: cilium },
);

const issuers = new Manifests(
  "issuers",
  {
    kubeconfig,
    manifests: [
      {
        apiVersion: "cert-manager.io/v1",
        kind: "ClusterIssuer",
        metadata: { name: "self-signed" },
        spec: { selfSigned: {} },
      },
    ],
  },
  { dependsOn: certManager },
);

export const ciliumVersion = cilium.installedVersion;
export const issuerNames = issuers.objects.apply((refs) => refs.map(({ name }) => name));
