// There is no Cilium image here, so a script answers in its place. Its answers are written from the
// types in Cilium's api/v1/models. None was captured from a running agent.
import { tempFolder } from "../../support/temp.js";

export const STAND_IN = "kubewright.test/cilium:1";

/** Runs the script that a test has left for these arguments. */
const PROGRAM = '#!/bin/sh\nexec sh "/tmp/$*"\n';
export const STAND_IN_FILES = {
  "/usr/bin/cilium": PROGRAM,
  "/usr/bin/clustermesh-apiserver": PROGRAM,
};

export const printing = (answer: unknown) => `cat <<'END'\n${JSON.stringify(answer)}\nEND`;

export const HEALTHY = {
  cilium: { state: "Ok", msg: "1.19.6" },
  cluster: { ciliumHealth: { state: "Ok" }, self: "node-1" },
  hubble: { state: "Disabled" },
  kubernetes: { state: "Ok", msg: "1.34" },
  kvstore: { state: "Disabled" },
  controllers: [{ name: "sync-host-ips", status: { "failure-count": 2, "success-count": 9 } }],
};

export const failing = (name: string, message: string) => ({
  name,
  status: { "consecutive-failure-count": 3, "last-failure-msg": message },
});

const workload = (kind: string, name: string, container: string, command?: string) => `
apiVersion: apps/v1
kind: ${kind}
metadata: { name: ${name} }
spec:
  minReadySeconds: 1
  selector: { matchLabels: { k8s-app: ${name}-${kind} } }
  template:
    metadata: { labels: { k8s-app: ${name}-${kind} } }
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: ${container}
          image: ${STAND_IN}
          ${command ?? ""}
`;

const service = (name: string, port: number) => `
apiVersion: v1
kind: Service
metadata: { name: ${name} }
spec:
  selector: { k8s-app: cilium-DaemonSet }
  ports: [{ port: ${port}, targetPort: 8080 }]
`;

const SERVE = 'command: [sh, -c, "echo flows > /tmp/index.html; exec httpd -f -p 8080 -h /tmp"]';
const VALIDATE = `command: [sh, -c, "echo 'bad policy shop/web'; exit 1"]
          readinessProbe: { exec: { command: [cat, /tmp/ready] } }`;

/** A chart with the names of Cilium's, which mounts nothing of the host. */
export function standInChart(): string {
  return tempFolder({
    "Chart.yaml": "{ apiVersion: v2, name: cilium, version: 1.19.6 }",
    "values.yaml": "preflight: { enabled: false }",
    "templates/agent.yaml": workload("DaemonSet", "cilium", "cilium-agent", SERVE),
    "templates/mesh.yaml": workload("Deployment", "clustermesh-apiserver", "kvstoremesh"),
    "templates/relay.yaml": service("hubble-relay", 443),
    "templates/config.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: { name: cilium-config }
data: { cluster-name: east, identity-allocation-mode: kvstore, enable-ipsec: "true" }`,
    "templates/cilium-preflight/check.yaml": `{{ if .Values.preflight.enabled }}
${workload("DaemonSet", "cilium-pre-flight-check", "pull")}
---
${workload("Deployment", "cilium-pre-flight-check", "cnp-validator", VALIDATE)}
{{ end }}`,
  });
}
