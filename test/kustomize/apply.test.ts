import { describe, expect, it } from "vitest";
import { formatPlan } from "kubewright";
import { buildKustomization } from "kubewright/kustomize";
import { client } from "../apply/set/support.js";
import { useSharedCluster } from "../support/cluster.js";
import { hasAge, sopsWithKey } from "../support/sops.js";
import { configMap, treeOf } from "./trees.js";

const local = useSharedCluster();

describe.concurrent("a build that is applied", () => {
  it("repeats with no change, and reports a patch that matched nothing", async () => {
    const namespace = await local.namespace();
    const { applier } = client(local.kubeconfig);
    const folder = treeOf(`namespace: ${namespace}
resources: [a.yaml]
secretGenerator: [{name: long, literals: [a=${"x".repeat(200)}]}]
patches: [{path: a.yaml, target: {kind: Deployment}}]`);
    const first = await applier.apply(await buildKustomization(folder));
    const second = await applier.apply(await buildKustomization(folder));

    expect(first.warnings).toEqual([expect.stringContaining("the patch matches nothing")]);
    expect(second.changes.map(({ action }) => action)).toEqual(["unchanged", "unchanged"]);
  });

  it("prunes nothing because a file has become empty", async () => {
    const { applier } = client(local.kubeconfig);
    const set = { set: "app", namespace: await local.namespace() };
    const build = (text: string) =>
      buildKustomization(treeOf("resources: [a.yaml, b.yaml]", { "b.yaml": text }));
    await applier.apply(await build(configMap("b")), set);
    await expect(applier.apply(await build(""), set)).rejects.toThrow("b.yaml: The file is empty");
  });

  it("is refused at the line of the patch", async () => {
    const cwd = treeOf("resources: [a.yaml]\nnamePrefix: p-\npatches: [{path: p.yaml}]", {
      "p.yaml": configMap("a", "  labels:\n    a: b\nunknown: field\n"),
    });
    const objects = await buildKustomization(".", { cwd });
    const applying = client(local.kubeconfig).applier.apply(objects, {
      namespace: await local.namespace(),
    });
    await expect(applying).rejects.toThrow("p.yaml:7");
  });

  it.runIf(hasAge)("has decrypted values that no plan shows, whatever edited them", async () => {
    const { encrypt, decrypt } = await sopsWithKey();
    const long = "whale".repeat(20);
    const data = "data:\n  pair: otter-secret|badger-secret\n  var: heron-secret$(NAME)\n";
    const only = ["--encrypted-regex", "^data$"];
    const files = {
      "b.yaml": await encrypt("b.yaml", configMap("b", data), ...only),
      "p.yaml": await encrypt("p.yaml", configMap("a", "data: {patch: stoat-secret}"), ...only),
      "s.env": await encrypt("s.env", `LONG=${long}\n`),
      "f.txt": await encrypt("f.txt", "raven-secret"),
      "c.yaml": "varReference: [{path: data}]",
    };
    const folder = treeOf(
      `resources: [a.yaml, b.yaml]
configurations: [c.yaml]
patches: [{path: p.yaml}]
secretGenerator: [{name: s, envs: [s.env]}]
configMapGenerator: [{name: f, files: [f.txt]}]
vars: [{name: NAME, objref: {apiVersion: v1, kind: ConfigMap, name: a}}]
replacements:
- source: {name: b, fieldPath: data.pair, options: {delimiter: "|", index: 1}}
  targets: [{select: {name: a}, fieldPaths: [data.part], options: {create: true}}]
- source: {name: s, fieldPath: data.LONG}
  targets: [{select: {name: a}, fieldPaths: [data.long], options: {create: true}}]
- source: {name: a}
  targets: [{select: {name: b}, fieldPaths: [data.pair], options: {delimiter: "|", index: 1}}]`,
      files,
    );
    await expect(buildKustomization(folder)).rejects.toThrow("b.yaml is encrypted with SOPS");

    const objects = await buildKustomization(folder, { decrypt });
    const plan = await client(local.kubeconfig).applier.plan(objects, {
      namespace: await local.namespace(),
    });
    const secrets = ["otter", "badger", "heron", "stoat", "raven", btoa(long).slice(0, 20)];
    for (const secret of secrets) {
      expect(JSON.stringify(objects)).toContain(secret);
      expect(JSON.stringify(plan) + formatPlan(plan)).not.toContain(secret);
    }
  });
});
