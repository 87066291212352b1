import { describe, expect, it } from "vitest";
import { connect } from "kubewright";
import { Stack, type StackOptions } from "kubewright/stack";
import { tempFolder } from "../support/temp.js";

const cluster = connect({ kubeconfigPath: "/no/such/kubeconfig" });
const map = (name: string) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
const stackOf = (parts: unknown) => new Stack(cluster, { name: "platform", parts } as StackOptions);
const set = (name: string, ...needs: string[]) => ({ manifests: map(name), needs });

describe("new Stack", () => {
  it.each([
    [{ a: {} }, "parts.a needs one of manifests, files, kustomize, helm, cilium, and has none"],
    [{ a: { files: "x", helm: { chart: "x" } } }, "and has files and helm"],
    [{ a: { helm: { chart: "x" }, namespace: "x" } }, "Put it inside helm"],
    [{ a: { helm: { chart: "x", needs: [] } } }, "Put needs beside helm"],
    [{ a: { files: "x", dependsOn: [] } }, "Did you mean needs?"],
    [
      { certs: set("a"), b: set("b", "cert") },
      "names cert, which is no part of the stack. Did you mean certs?",
    ],
    [{ a: set("a", "constructor") }, "names constructor, which is no part"],
    [{ a: set("a", "a") }, "a needs a."],
    [
      { a: set("a", "d", "b"), b: set("b", "c"), c: set("c", "a"), d: set("d") },
      "c needs a needs b needs c.",
    ],
    [{ certManager: { helm: { chart: "x" } } }, "state parts.certManager.helm.name"],
    [{ "a b": set("a") }, "letters, digits, dashes, dots and underscores"],
    [{ a: { cilium: {} }, b: { cilium: { release: "two" } } }, "A cluster has one Cilium"],
  ])("refuses %j", (parts, message) => {
    expect(() => stackOf(parts)).toThrow(message);
  });
});

describe("a plan without a cluster", () => {
  const offline = { allowUnreachable: true };

  it.each([
    [{}, {}, "call destroy"],
    [{ a: set("a") }, { only: [] }, "only is empty"],
    [{ shop: set("a") }, { only: ["shp"] }, "Did you mean shop?"],
    [
      { a: set("x"), b: set("x") },
      {},
      "The part b has this object, and the part a has ConfigMap default/x",
    ],
    [
      { a: { ...set("x"), set: "s" }, b: { ...set("y"), set: "s" } },
      {},
      "are both the set default/s",
    ],
    [{ a: set("x"), b: { files: "/no/such/folder" } }, {}, "In the part b:"],
  ])("refuses %j with %j", async (parts, options, message) => {
    await expect(stackOf(parts).plan({ ...offline, ...options })).rejects.toThrow(message);
  });

  it("builds a kustomization", async () => {
    const cwd = tempFolder({
      "prod/kustomization.yaml": "{ namePrefix: prod-, resources: [a.json] }",
      "prod/a.json": JSON.stringify(map("a")),
    });
    const { changes } = await stackOf({ shop: { kustomize: "prod", cwd } }).plan(offline);
    expect(changes).toMatchObject([{ part: "shop", action: "create", ref: { name: "prod-a" } }]);
  });

  describe("orders a part after the webhook that admits it", () => {
    const configuration = (webhook: object) => ({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "guard" },
      webhooks: [
        { clientConfig: { service: { name: "guard", namespace: "default" } }, ...webhook },
      ],
    });
    const rule = (resource: string, operation = "CREATE") => ({
      rules: [{ apiGroups: ["*"], resources: [resource], operations: [operation] }],
    });
    const template = { metadata: { labels: { inject: "yes" } } };
    const app = [
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels: { tier: "web" } } },
      { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec: { template } },
      { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "web" } },
    ];
    const outside = { key: "kubernetes.io/metadata.name", operator: "NotIn", values: ["shop"] };

    it.each([
      [rule("networkpolicies"), true],
      [rule("secrets"), false],
      [rule("*", "DELETE"), false],
      [{ ...rule("pods"), objectSelector: { matchLabels: { inject: "yes" } } }, true],
      [{ ...rule("pods"), objectSelector: { matchLabels: { inject: "no" } } }, false],
      [{ ...rule("*"), namespaceSelector: { matchLabels: { tier: "web" } } }, true],
      [{ ...rule("*"), namespaceSelector: { matchExpressions: [outside] } }, false],
    ])("%j: %s", async (webhook, isAdmitted) => {
      const { parts } = await stackOf({
        app: { manifests: app, namespace: "shop" },
        policy: { manifests: configuration(webhook) },
        backend: { manifests: { apiVersion: "v1", kind: "Service", metadata: { name: "guard" } } },
      }).plan(offline);
      const needs = parts.find(({ name }) => name === "app")?.needs.map(({ part }) => part);
      expect(needs).toEqual(isAdmitted ? ["backend", "policy"] : []);
    });
  });
});
