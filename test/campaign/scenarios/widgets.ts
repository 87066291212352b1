import type { RawObject } from "../../../tools/local-cluster/raw-client.js";

/** Its Widgets are served before any seed begins. Some seeds bring a group of their own below it. */
export const GROUP = "campaign.test";

export function widgetCrd(group: string): RawObject {
  const schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: schema } }],
    },
  };
}

export function widget(name: string, edition: string, group = GROUP): RawObject {
  return { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name }, spec: { edition } };
}
