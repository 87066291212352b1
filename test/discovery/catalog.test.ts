import { expect, it } from "vitest";
import { Catalog } from "../../src/discovery/catalog.js";

it("takes the resource that stores objects, where two share a kind", () => {
  const kind = { apiVersion: "template.openshift.io/v1", kind: "Template" };
  const resources = [
    { ...kind, namespaced: true, plural: "processedtemplates", verbs: ["create"] },
    { ...kind, namespaced: true, plural: "templates", verbs: ["create", "get", "patch"] },
  ];
  const catalog = new Catalog([{ apiVersion: kind.apiVersion, resources }]);
  expect(catalog.find(kind).plural).toBe("templates");
  expect(catalog.findInGroup("template.openshift.io", "Template").plural).toBe("templates");
});
