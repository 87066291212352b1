import { IMAGE } from "../support/real-node.js";

export const shell = (name: string, script: string, more = {}) => ({
  name,
  image: IMAGE,
  command: ["sh", "-c", script],
  ...more,
});

export const podSpec = (script: string, more = {}, container = {}) => ({
  terminationGracePeriodSeconds: 0,
  containers: [shell("main", script, container)],
  ...more,
});

export const pod = (name: string, spec: object, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, ...metadata },
  spec,
});

export const workload = (kind: string, name: string, spec: object, more = {}) => ({
  apiVersion: "apps/v1",
  kind,
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec },
    ...more,
  },
});

export const job = (name: string, spec: object, more = {}, metadata = {}) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, ...metadata },
  spec: { backoffLimit: 0, template: { spec: { restartPolicy: "Never", ...spec } }, ...more },
});

export const refTo = ({ apiVersion, kind, metadata }, namespace: string) => ({
  apiVersion,
  kind,
  name: metadata.name,
  namespace,
});

/** A user who has just these rights in the namespace. */
export function userWith(name: string, rules: [resources: string, verbs: string][]) {
  const rbac = "rbac.authorization.k8s.io";
  const rule = ([resources, verbs]) => ({
    apiGroups: ["*"],
    resources: resources.split(" "),
    verbs: verbs.split(" "),
  });
  return [
    { apiVersion: `${rbac}/v1`, kind: "Role", metadata: { name }, rules: rules.map(rule) },
    {
      apiVersion: `${rbac}/v1`,
      kind: "RoleBinding",
      metadata: { name },
      roleRef: { apiGroup: rbac, kind: "Role", name },
      subjects: [{ apiGroup: rbac, kind: "User", name }],
    },
  ];
}
