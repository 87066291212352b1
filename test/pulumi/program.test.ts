import * as pulumi from "@pulumi/pulumi";
import { HelmRelease, type HelmReleaseArgs, Manifests } from "kubewright/pulumi";
import { describe, expect, it } from "vitest";
import { configMap } from "./harness/objects.js";
import { register } from "./harness/stack.js";

describe("a resource's arguments", () => {
  it("refuse a misspelt kubeconfig, which would mean the ambient cluster", () => {
    expect(() => new Manifests("app", { kubeConfig: "text" } as object)).toThrow(
      "Manifests has no option kubeConfig. Did you mean kubeconfig?",
    );
  });

  it.each<[object, string]>([
    [{ kubeContext: "staging" }, "has no option kubeContext. Did you mean context?"],
    [{ version: "1.0.0" }, "has no option version. It belongs in the chart"],
    [{ atomic: true }, "Did you mean rollbackOnFailure?"],
    [{ dryRun: true }, "pulumi preview"],
  ])("refuse another key, with the advice of the SDK's call: %j", (more, message) => {
    expect(() => new HelmRelease("web", { name: "web", chart: "web", ...more })).toThrow(message);
  });

  it.each<[pulumi.CustomResourceOptions, string]>([
    [{ ignoreChanges: ["values.x"] }, "ignoreChanges for values.x. Pulumi sees values as one text"],
    [{ ignoreChanges: ['["values"]["x"]'] }, "as one text"],
    [{ ignoreChanges: ["setValues[0]"] }, "as one text"],
    [{ ignoreChanges: ["spec.replicas"] }, "use ignoreFields"],
    [{ ignoreChanges: ["value"] }, "Did you mean values?"],
    [{ replaceOnChanges: ["labels.tier"] }, "replaceOnChanges for labels.tier"],
    [{ customTimeouts: { create: "30m" } }, "Pass timeoutMs"],
    [{ import: "default/web" }, "adopt: true"],
    [{ provider: {} as pulumi.ProviderResource }, "not the provider's"],
  ])("refuse an option of Pulumi's that would do nothing: %j", (options, message) => {
    expect(() => new HelmRelease("web", { name: "web", chart: "web" }, options)).toThrow(message);
  });

  it("take the paths that the engine can follow", async () => {
    const ignoring = (...ignoreChanges: string[]) => ({ ignoreChanges });
    const args = { manifests: [configMap("a")] };
    const registrations = await register(() => [
      new HelmRelease("a", { name: "a", chart: "a" }, ignoring("values", "chart.version", "*")),
      new Manifests("b", args, ignoring("manifests[0]")),
    ]);
    expect(registrations).toHaveLength(2);
    expect(() => new Manifests("c", args, ignoring("manifests[0].data"))).toThrow("as one text");
  });

  const circle: Record<string, unknown> = {};
  circle.next = circle;

  it.each([
    [{ a: new Map() }, "values.a is of type Map"],
    [{ a: [() => 1] }, "values.a[0] is of type Function"],
    [{ a: NaN }, "values.a is NaN"],
    [circle, "values contains itself"],
  ])("refuse what Pulumi would quietly change: %#", (values, message) => {
    expect(() => new HelmRelease("web", { name: "web", chart: "web", values })).toThrow(message);
  });

  it("are left as they were, and so are the user's secret outputs", async () => {
    const args = Object.freeze({ manifests: Object.freeze([Object.freeze(configMap("a"))]) });
    const options = { additionalSecretOutputs: ["objects"] };
    const [registration] = await register(() => new Manifests("app", args, options));
    expect(registration!.secretOutputs).toEqual(["objects", "filesDigest", "manifests"]);
    expect(options.additionalSecretOutputs).toEqual(["objects"]);
  });

  const remote = { repository: "https://charts.example.com", name: "web" };

  it.each<[HelmReleaseArgs["chart"], boolean]>([
    ["./web", false],
    [{ ...remote, version: pulumi.output("1.0.0") }, false],
    [{ ...remote, credentials: { token: "t" } }, true],
    [pulumi.output({ ...remote, credentials: { token: "t" } }), true],
    ["https://user:password@charts.example.com/web.tgz", true],
    [{ url: "https://charts.example.com/web.tgz?signature=s" }, true],
  ])("hide a chart only if it may hold a login: %#", async (chart, isHidden) => {
    const [registration] = await register(() => new HelmRelease("web", { name: "web", chart }));
    expect(Boolean(pulumi.runtime.isRpcSecret(registration!.inputs.chart))).toBe(isHidden);
    expect(registration!.secretOutputs.includes("chart")).toBe(isHidden);
  });
});
