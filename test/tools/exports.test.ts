import * as root from "kubewright";
import * as cilium from "kubewright/cilium";
import * as helm from "kubewright/helm";
import * as kustomize from "kubewright/kustomize";
import * as stack from "kubewright/stack";
import * as testing from "kubewright/testing";
import { expect, it } from "vitest";

// api-report.md is made from declarations, which look the same when a class is exported as a type only.
it("exports at run time all that it has promised", () => {
  const names = (module) => Object.keys(module).sort().join(" ");
  expect(names(root)).toBe(
    "ApiError Applier Cluster Discovery KubewrightError ManifestError connect formatPlan parseManifests readManifests reportProgress",
  );
  expect(names(kustomize)).toBe("buildKustomization");
  expect(names(stack)).toBe("Stack StackError WaveError applyInWaves");
  expect(names(testing)).toBe("fake startLocalCluster");
  expect(names(helm)).toBe("Helm HelmTestError ValuesSchemaError loadChart renderChart");
  expect(names(cilium)).toBe("Cilium Config Hubble KubeProxy Mesh computeValues formatStatus");
});
