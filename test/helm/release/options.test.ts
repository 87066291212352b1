import { describe, expect, it, onTestFinished } from "vitest";
import { connect } from "../../../src/cluster.js";
import { Helm } from "../../../src/helm/helm.js";
import { tempFolder } from "../../support/temp.js";

const CHART = "name: web\nversion: 1.0.0\n";

describe("a release's options", () => {
  const call = (method: Exclude<keyof Helm, "read">, options: object, events = []) => {
    const cluster = connect({ kubeconfigPath: `${tempFolder()}/absent` });
    cluster.on((event) => events.push(event));
    onTestFinished(() => cluster.close());
    return new Helm(cluster)[method]({ name: "web", chart: "absent", ...options });
  };

  it.for([
    ["install", { setValue: ["a=b"] }, "Did you mean setValues?"],
    ["plan", { reuseValues: "false" }, "must be true or false"],
    ["rollback", { revison: 1 }, "Did you mean revision?"],
    ["uninstall", { namepsace: "shop" }, "Did you mean namespace?"],
  ] as const)("are refused by %s as %j", async ([method, options, message]) => {
    await expect(call(method, options)).rejects.toThrow(message);
  });

  it("are ignored with a warning if they have the name of helm's flag", async () => {
    const events = [];
    const options = {
      set: ["a=hunter2"],
      wait: undefined,
      chart: tempFolder({ "Chart.yaml": CHART }),
    };
    const plan = await call("plan", { ...options, allowUnreachable: true }, events);
    expect(plan).toMatchObject({ operation: "install" });
    expect(events.filter(({ message }) => message.includes("no option"))).toEqual([
      {
        type: "warning",
        message: "A release has no option set, so it is ignored. Did you mean setValues?",
      },
    ]);
  });

  it("may be mixed with those of a connection, Cilium and Pulumi", async () => {
    const others = [
      ...["kubeconfig", "kubeconfigPath", "context", "impersonate", "concurrency", "identifyBy"],
      ...["requestTimeoutMs", "watchTimeoutMs", "outageTimeoutMs", "waitForClusterMs"],
      ...["forgetLostCluster", "release", "version", "flavor", "facts", "restart", "operation"],
      ...["datapathMode", "allowDowngrade", "allowDatapathChange", "allowSkippedMinor"],
    ];
    const options = Object.fromEntries(others.map((key) => [key, undefined]));
    await expect(call("get", options)).rejects.toMatchObject({ code: "KUBECONFIG_NOT_FOUND" });
  });
});
