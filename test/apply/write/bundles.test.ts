import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Applier, connect, readManifests } from "kubewright";
import { useCluster } from "../../support/cluster.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { tempFolder } from "../../support/temp.js";
import { actionsOf, applierFor, configMap, failureOf } from "./objects.js";

const local = useCluster();

it("applies once the kubeconfig appears, on the applier that failed without it", async () => {
  const kubeconfigPath = join(tempFolder(), "config");
  const applier = new Applier(connect({ kubeconfigPath }));
  expect((await failureOf(applier.apply(configMap("a")))).code).toBe("KUBECONFIG_NOT_FOUND");
  writeFileSync(kubeconfigPath, local.kubeconfig);
  expect(actionsOf(await applier.apply(configMap("a")))).toEqual(["create"]);
});

describeWithCorpus("real bundles", ({ manifests }) => {
  it.for([
    { bundle: "kube-prometheus", size: 131, since: 25 },
    // Its CRDs use CEL functions that older servers lack.
    { bundle: "gateway-api", size: 26, since: 32 },
  ])("take $bundle to an empty cluster in one call", async ({ bundle, size, since }, context) => {
    await local.skipBefore(since, context);
    const { applier } = applierFor(local);
    const folder = join(manifests, bundle);
    const objects = await readManifests(folder);
    const first = await applier.apply(objects, { waitForRollout: false });
    expect(actionsOf(first)).toEqual(Array(size).fill("create"));

    const diff = ["diff", "--server-side", "--force-conflicts", "-R", "-f", folder];
    expect(await local.kubectl(diff, { allowFailure: true })).toMatchObject({
      stdout: "",
      exitCode: 0,
    });
    const second = await applier.apply(objects, { waitForRollout: false });
    expect(actionsOf(second)).toEqual(Array(size).fill("unchanged"));
  });
});
