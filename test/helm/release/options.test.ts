import { describe, expect, it, onTestFinished } from "vitest";
import { connect } from "../../../src/cluster.js";
import { Helm } from "../../../src/helm/helm.js";
import { tempFolder } from "../../support/temp.js";

describe("a release's options", () => {
  // With no kubeconfig, a call that gets past its options fails with KUBECONFIG_NOT_FOUND.
  const call = (method: keyof Helm, options: object) => {
    const cluster = connect({ kubeconfigPath: `${tempFolder()}/absent` });
    onTestFinished(() => cluster.close());
    return new Helm(cluster)[method]({ name: "web", ...options });
  };
  const chart = { repository: "https://charts.invalid", name: "web" };

  it.for([
    ["install", { chart, setValue: ["a=b"] }, "Did you mean setValues?"],
    ["install", { chart, set: ["db=true"] }, "Did you mean setValues?"],
    ["install", { chart, version: "1.0.0" }, "chart"],
    ["install", { chart, prune: false }, "helm.sh/resource-policy: keep"],
    ["install", { chart, atomic: true }, "Did you mean rollbackOnFailure?"],
    ["install", { chart, fieldManager: "me" }, "the manager helm"],
    ["install", { chart, dryRun: true }, "Call plan"],
    ["install", { chart, context: "staging" }, "Pass context to connect"],
    ["install", { chart, revision: 1 }, "Call rollback"],
    ["install", { chart, beforeWrite: () => undefined }, "no option beforeWrite"],
    ["install", {}, "needs the option chart"],
    ["plan", { chart, values: {}, layer: "x" }, "no option layer"],
    ["plan", { chart, reuseValues: "false" }, "must be true or false"],
    ["rollback", { revison: 1 }, "Did you mean revision?"],
    ["rollback", { revision: "1" }, "a whole number"],
    ["rollback", { values: { a: 1 } }, "Call install"],
    ["uninstall", { namepsace: "shop" }, "Did you mean namespace?"],
    ["uninstall", { namespace: "" }, "namespace must be"],
    ["uninstall", { dryRun: true }, "Call planUninstall"],
    ["plan", { allowDelete: ["Namespace"] }, "call planUninstall"],
    ["planUninstall", { dryRun: true }, "without this option"],
    ["planUninstall", { namepsace: "shop" }, "Did you mean namespace?"],
    ["uninstall", { revision: 2 }, "the whole release"],
    ["get", { ns: "shop" }, "Did you mean namespace?"],
    ["history", { revision: 1 }, "no option revision"],
    ["list", {}, "Call get or history"],
  ] as const)("are refused by %s as %j", async ([method, options, message]) => {
    await expect(call(method, options)).rejects.toMatchObject({
      code: "INVALID_OPTION",
      message: expect.stringContaining(message),
    });
  });

  it("are refused by the constructor, which takes a cluster alone", () => {
    const cluster = connect({ kubeconfigPath: `${tempFolder()}/absent` });
    onTestFinished(() => cluster.close());
    for (const given of [[cluster, { namespace: "shop" }], [{ context: "staging" }]]) {
      expect(() => Reflect.construct(Helm, given)).toThrow(
        expect.objectContaining({ code: "INVALID_OPTION" }),
      );
    }
  });

  it.for(["plan", "install", "rollback", "uninstall", "get", "history"] as const)(
    "of a plan may be given to %s",
    async (method) => {
      const chart = tempFolder({ "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n" });
      const options = { chart, values: { a: 1 }, createNamespace: true, compare: "local" };
      await expect(call(method, options)).rejects.toMatchObject({ code: "KUBECONFIG_NOT_FOUND" });
    },
  );
});
