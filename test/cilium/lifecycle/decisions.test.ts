import { describe, expect, it } from "vitest";
import { awsNodeStep } from "../../../src/cilium/lifecycle/aws-node.js";
import { checkRenderedSafety } from "../../../src/cilium/lifecycle/guards.js";
import { checkOptions } from "../../../src/cilium/options.js";

describe("aws-node", () => {
  const eni = { eni: { enabled: true } };
  const custom = { cni: { customConf: true } };
  const chained = (chainingMode: string) => ({ cni: { chainingMode } });

  it.for([
    [undefined, eni, "park"],
    [undefined, {}, "park"],
    [undefined, chained("generic-veth"), undefined],
    [eni, eni, "park"],
    [chained("generic-veth"), chained("generic-veth"), undefined],
    [custom, custom, undefined],
    [{ ...eni, ...custom }, { ...eni, ...custom }, undefined],
    [chained("aws-cni"), eni, "park"],
    [eni, chained("aws-cni"), "restore"],
    [eni, chained("generic-veth"), "restore"],
  ] as const)("from %j to %j takes the step %s", ([before, after, step]) => {
    expect(awsNodeStep("EKS", before, after)).toBe(step);
  });
});

describe("a rendered change", () => {
  const config = (data: object) => [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "cilium-config" }, data },
  ];
  const pool = (ranges: string) => ({ "cluster-pool-ipv4-cidr": ranges });

  it.for([
    [{ "tunnel-protocol": "geneve" }, {}, "tunnel-protocol from geneve to vxlan"],
    [{ "routing-mode": "native" }, { "routing-mode": "tunnel" }, "from native to tunnel"],
    [{ "cni-chaining-mode": "flannel" }, {}, "from flannel to none"],
    [pool("172.20.0.0/16"), pool("10.0.0.0/8"), "from 172.20.0.0/16 to 10.0.0.0/8"],
  ] as const)("from %j to %j is refused", ([before, after, message]) => {
    expect(() => checkRenderedSafety(config(before), config(after))).toThrow(message);
  });

  it.for([
    [{}, { "tunnel-protocol": "vxlan", "cni-chaining-mode": "portmap" }],
    [pool("10.0.0.0/8"), pool("10.0.0.0/8 172.20.0.0/16")],
  ] as const)("from %j to %j is safe", ([before, after]) => {
    expect(() => checkRenderedSafety(config(before), config(after))).not.toThrow();
  });
});

describe("options", () => {
  it.for([
    [{ valueFiles: [] }, "Did you mean valuesFiles?"],
    [{ set: [] }, "Did you mean setValues?"],
    [{ allowDatapathChange: "false" }, "must be true or false"],
    [{ operation: "upgrade", datapathMode: "native" }, "Use install"],
  ] as [object, string][])("%j are refused", ([options, message]) => {
    expect(() => checkOptions(options)).toThrow(message);
  });

  it("may be mixed with those of a connection and a release", () => {
    const options = { kubeconfig: "", context: "a", release: "b", namespace: "c", restart: true };
    expect(() => checkOptions(options)).not.toThrow();
  });
});
