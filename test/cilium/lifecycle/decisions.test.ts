import { X509Certificate } from "node:crypto";
import { describe, expect, it } from "vitest";
import { settingRisks } from "../../../src/cilium/guards/checks.js";
import { computeValues } from "../../../src/cilium/index.js";
import { awsNodeAction } from "../../../src/cilium/lifecycle/aws-node.js";
import { endingAuthority, isReusable } from "../../../src/cilium/lifecycle/certificates.js";
import { checkChart, withOwnDefault } from "../../../src/cilium/lifecycle/chart.js";
import { needsHookToStart } from "../../../src/cilium/lifecycle/rollout.js";
import type { Chart } from "../../../src/helm/index.js";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";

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
    expect(awsNodeAction("EKS", before, after)).toBe(step);
  });
});

describe("a rendered change", () => {
  const pool = (ranges: string) => ({ "cluster-pool-ipv4-cidr": ranges });

  it.for([
    [{ "tunnel-protocol": "geneve" }, {}, "tunnel-protocol from geneve to vxlan"],
    [{ "routing-mode": "native" }, { "routing-mode": "tunnel" }, "from native to tunnel"],
    [{ "cni-chaining-mode": "flannel" }, {}, "from flannel to none"],
    [pool("172.20.0.0/16"), pool("10.0.0.0/8"), "from 172.20.0.0/16 to 10.0.0.0/8"],
  ] as const)("from %j to %j is refused", ([before, after, message]) => {
    expect(settingRisks(before, after)).toEqual([expect.stringContaining(message)]);
  });

  it.for([
    [{}, { "tunnel-protocol": "vxlan", "cni-chaining-mode": "portmap" }],
    [pool("10.0.0.0/8"), pool("10.0.0.0/8 172.20.0.0/16")],
  ] as const)("from %j to %j is safe", ([before, after]) => {
    expect(settingRisks(before, after)).toEqual([]);
  });
});

describe("a default of the stored chart", () => {
  const at = (value: unknown) => ({ a: { b: value } });
  const past = (defaults: Record<string, unknown>, config = {}) => ({ defaults, config });

  it.for([
    ["was copied", at(2), [past(at(2), at(2)), past(at(1), at(2))], at(1)],
    ["was copied twice", at(3), [past(at(2), at(3)), past(at(1), at(2))], at(1)],
    ["was removed by a null", { a: {} }, [past(at(1), at(null))], at(1)],
    ["came with its map", at(2), [past({}, at(2))], {}],
    ["came with a new chart", at(2), [past(at(1), at(3)), past(at(0), at(2))], at(2)],
    ["came with a new chart, by chance", { ...at(2), c: 1 }, [past({}, at(2))], { ...at(2), c: 1 }],
    ["went with a new chart", { a: {} }, [past(at(1))], { a: {} }],
  ] as const)("that %s is the chart's own again", ([, defaults, pasts, own]) => {
    expect(withOwnDefault(defaults, ["a", "b"], pasts)).toEqual(own);
  });
});

describe("renewal", async () => {
  const authority = await createCertificateAuthority("Cilium CA");
  const { cert, key } = await authority.issueServer();
  const data = { "ca.crt": authority.base64, "tls.crt": btoa(cert), "tls.key": btoa(key) };
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "certs" }, data };
  const whenLeft = (pem: string, part: number) => {
    const { validFrom, validTo } = new X509Certificate(pem);
    return Date.parse(validTo) - (Date.parse(validTo) - Date.parse(validFrom)) * part;
  };

  it("of a certificate is due in the last third of its life", () => {
    expect(isReusable(secret, secret, whenLeft(cert, 1 / 3) - 1)).toBe(true);
    expect(isReusable(secret, secret, whenLeft(cert, 1 / 3) + 1)).toBe(false);
  });

  it.for(["tls.crt", "tls.key"])("is due if %s cannot be read", (name) => {
    const damaged = { ...secret, data: { ...data, [name]: btoa("damaged") } };
    expect(isReusable(damaged, secret, Date.now())).toBe(false);
  });

  it("of the authority is due in the last tenth", () => {
    const start = whenLeft(authority.cert, 1 / 10);
    expect(endingAuthority(secret, start - 1)).toBeUndefined();
    expect(endingAuthority(secret, start + 1)).toMatchObject({ isGenerated: true });
  });
});

describe("a chart", () => {
  const chartOf = (version: string) => ({ metadata: { name: "cilium", version } }) as Chart;

  it("is accepted from 1.14 on", async () => {
    await expect(computeValues({ version: "1.14.0" })).resolves.toBeDefined();
    expect(() => checkChart(chartOf("1.14.0"), {})).not.toThrow();
    expect(() => checkChart(chartOf("1.13.18"), {})).toThrow("1.14.0 or later");
  });

  it("needs its cronJob hook to start the pods only before 1.19", () => {
    const config = { hubble: { tls: { auto: { method: "cronJob" } } } };
    expect(needsHookToStart("1.18.12", config)).toBe(true);
    expect(needsHookToStart("1.19.0", config)).toBe(false);
    expect(needsHookToStart("1.18.12", {})).toBe(false);
  });
});
