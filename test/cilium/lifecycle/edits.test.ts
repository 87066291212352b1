import { expect, it } from "vitest";
import type { KubeObject } from "kubewright";
import { describeWithCorpus } from "../../support/corpus.js";
import { hasAge, sopsWithKey } from "../../support/sops.js";
import { tempFile } from "../../support/temp.js";
import { AGENT, chartOf, failureOf, useCilium } from "../operations/support.js";

const site = useCilium({ controllers: false });
const quick = { waitForRollout: false };

describeWithCorpus("Cilium's patches and decrypted values", ({ charts }) => {
  it.runIf(hasAge)(
    "outlast its later operations and helm's rollback, and a function stops them",
    async () => {
      const { cilium, cluster } = site;
      const patch = [{ op: "add", path: "/spec/minReadySeconds", value: 7 }];
      const patches = [
        { target: { kind: "DaemonSet", name: "cilium" }, patch },
        { target: { name: "cilium-config" }, patch: { data: { pinned: "a" } } },
      ];
      const values = { hubble: { tls: { enabled: false } } };
      const options = { ...quick, chart: chartOf(charts, "1.19.6"), values };
      const seconds = async () =>
        ((await cluster.get(AGENT))!.spec as Record<string, number>).minReadySeconds;

      const { encrypt, decrypt } = await sopsWithKey();
      const valuesFiles = [tempFile("v.yaml", await encrypt("v.yaml", "extraConfig: {word: zq7}"))];
      const first = { ...options, patches, valuesFiles, decrypt };
      await cilium.install(first);
      expect((await cilium.install(first)).hasChanges).toBe(false);
      await cilium.config.set("debug", "true", quick);
      await expect(cilium.config.set("pinned", "b", quick)).rejects.toThrow("overrides pinned");
      const reports = [await cilium.status(), await cilium.config.set("word", "open", quick)];
      expect(JSON.stringify(reports)).not.toContain("zq7");
      expect(await seconds()).toBe(7);
      await cilium.mesh.disable(quick);
      expect((await site.values()).clustermesh.useAPIServer).toBe(false);
      expect(await seconds()).toBe(7);
      await site.helm("rollback", "cilium", "1");
      await cilium.upgrade({ ...quick, values: { debug: { verbose: "flow" } } });
      expect(await seconds()).toBe(7);

      await cilium.upgrade({ ...quick, postRender: (objects: KubeObject[]) => objects });
      for (const call of [() => cilium.upgrade(quick), () => cilium.hubble.disable(quick)]) {
        expect(await failureOf(call())).toMatchObject({ code: "UNSAFE_CHANGE", changes: [] });
      }
      const { warnings } = await cilium.install(options);
      expect(warnings.join()).toMatch(/has no patches.*has no postRender/);
      expect(await seconds()).toBeUndefined();
    },
  );
});
