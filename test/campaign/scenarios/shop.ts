import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { base64, configMap, keyOf, type Setting } from "./stage.js";
import { GROUP, widget } from "./widgets.js";

/**
 * The application that both the set and the chart hold. `old` is in the cluster when the faults
 * begin, `new` is applied under them, and `retreat` has neither's own objects.
 */
export type Edition = "old" | "new" | "retreat";

function deployment(name: string, edition: Edition): RawObject {
  const labels = { app: name };
  const containers = [
    { name, image: `shop:${edition}`, readinessProbe: { tcpSocket: { port: 80 } } },
  ];
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
    },
  };
}

/** The members of every edition, but for the Secret. */
function lasting({ plan }: Setting, edition: Edition): RawObject[] {
  return [
    configMap("constant", { colour: "green" }),
    configMap("settings", { edition, [`only-${edition}`]: "yes" }),
    // The empty field is there for an injector to fill.
    { ...widget("standing", edition), spec: { edition, caBundle: "" } },
    ...(plan.withWorkloads ? [deployment("web", edition)] : []),
  ];
}

export const HEIRLOOM = configMap(
  "heirloom",
  {},
  { annotations: { "helm.sh/resource-policy": "keep" } },
);

export function shopObjects(setting: Setting, edition: Edition): RawObject[] {
  const own = [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: edition } },
    configMap(edition, { edition }),
    widget(edition, edition),
  ];
  return [
    ...lasting(setting, edition),
    ...(edition === "retreat" ? [] : own),
    ...(edition === "old" ? [HEIRLOOM, configMap("surrendered", {})] : []),
  ];
}

export function passwordOf({ sentinel }: Setting, edition: Edition): string {
  return `${sentinel}-${edition}`;
}

export function shopSecret(setting: Setting, edition: Edition, name = "login"): RawObject {
  const data = { password: base64(passwordOf(setting, edition)) };
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, data };
}

export function shopPaths(namespace: string): string[] {
  return [
    `/api/v1/namespaces/${namespace}/configmaps`,
    `/api/v1/namespaces/${namespace}/secrets`,
    `/api/v1/namespaces/${namespace}/serviceaccounts`,
    `/apis/apps/v1/namespaces/${namespace}/deployments`,
    `/apis/batch/v1/namespaces/${namespace}/jobs`,
    `/apis/${GROUP}/v1/namespaces/${namespace}/widgets`,
  ];
}

/** The keys of the members that every edition has. */
export function lastingKeys(setting: Setting): string[] {
  return [...lasting(setting, "old"), shopSecret(setting, "old")].map(keyOf);
}
