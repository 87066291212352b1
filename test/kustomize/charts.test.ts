import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { buildKustomization } from "kubewright/kustomize";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { repository, serve } from "../helm/chart/servers.js";
import { kustomize } from "../support/programs.js";
import { objectsPrinted } from "./printed.js";
import { configMap, treeOf } from "./trees.js";

const CHART = {
  "base/charts/c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
  "base/charts/c/values.yaml": "a: {kept: yes, gone: 1, big: 1000000}\nlist: [1]",
  "base/charts/c/crds/a.yaml": configMap("crd", "enum: [on, off]"),
  "base/charts/c/templates/a.yaml": [
    configMap(
      "{{ .Release.Name }}",
      "data:\n  facts: {{ print .Release.Namespace .Values .Capabilities.KubeVersion | quote }}\n",
    ),
    configMap("{{ .Release.Name }}-test", "  annotations: {helm.sh/hook: test}\n"),
    configMap("{{ .Release.Name }}-hook", "  annotations: {helm.sh/hook: pre-install}\n"),
  ].join("---\n"),
  "base/v.yaml": "a: {file: on}",
};

describe("helmCharts", () => {
  it("renders as kustomize does with the real helm", async () => {
    const folder = treeOf("namespace: top\nresources: [base]\nsortOptions: {order: fifo}", {
      ...CHART,
      "base/kustomization.yaml": `helmCharts:
- {name: c, includeCRDs: true, valuesInline: {a: {gone: null, new: 2}, list: [2]}}
- {name: c, releaseName: b, skipTests: true, valuesMerge: merge, valuesInline: {list: [2]}}
- {name: c, releaseName: c, namespace: own, skipHooks: true, additionalValuesFiles: [v.yaml], kubeVersion: 1.30.0}
helmChartInflationGenerator: [{chartName: c, releaseName: d, values: v.yaml}]
patches: [{target: {name: b}, patch: '[{"op": "add", "path": "/data/b", "value": "c"}]'}]`,
    });
    const helm = await findProgram("helm");
    const theirs = await kustomize(["build", "--enable-helm", "--helm-command", helm, folder]);
    expect(await buildKustomization(folder)).toStrictEqual(objectsPrinted(theirs.stdout));
  });

  it("fetches a chart, and writes nothing into the folder", async () => {
    const { url, requests } = await serve(repository(["1.0.0", "2.0.0"]));
    const folder = treeOf(`helmCharts: [{name: web, repo: "${url}/charts", version: 1.0.0}]`);
    await buildKustomization(folder);
    expect(requests.map((request) => request.url)).toContain("/charts/web-1.0.0.tgz");
    expect(readdirSync(folder).sort()).toEqual(["a.yaml", "kustomization.yaml"]);
  });

  it("names the entry when a template fails", async () => {
    const cwd = treeOf("", {
      ...CHART,
      "base/charts/c/templates/b.yaml": '{{ fail "no" }}',
      "base/kustomization.yaml": "helmCharts: [{name: c}]",
    });
    await expect(buildKustomization("base", { cwd })).rejects.toMatchObject({
      code: "RENDER_FAILED",
      message: expect.stringMatching(/^base\/kustomization.yaml:1: helmCharts\[0\]: /),
    });
  });
});
