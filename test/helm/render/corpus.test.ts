import { readdirSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expect, it } from "vitest";
import { loadChart } from "../../../src/helm/chart/load.js";
import { renderChart } from "../../../src/helm/render/render-chart.js";
import { parseYaml } from "../../../src/manifest/yaml.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { helm } from "../../support/programs.js";
import { tempFile } from "../../support/temp.js";
import { FEATURE_SETS } from "./corpus-values.js";
import { flagsFor, type Options } from "./oracle.js";

/** `value`, without what differs between `first` and `second`. */
function stableParts(value, first, second) {
  if (typeof first !== "object" || first === null) return first === second ? value : typeof value;
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [
    key,
    stableParts(item, first[key], second?.[key]),
  ]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

describeWithCorpus("published charts render to the objects of helm template", async (paths) => {
  for (const archive of readdirSync(paths.charts)) {
    const path = join(paths.charts, archive);
    const { metadata, files } = await loadChart(path);
    const required = metadata.name === "aws-load-balancer-controller" ? ["clusterName=one"] : [];
    const cases: [string, Options][] = [
      ["its defaults", { setValues: required }],
      ...files
        .filter(({ name }) => /^ci\/.*\.yaml$/.test(name))
        .map(({ name, data }) => [name, { valuesFiles: [data], setValues: required }]),
      ...(FEATURE_SETS[metadata.name] ?? []).map((set, index) => [
        `feature set ${index + 1}`,
        { setValues: [...required, ...set], apiVersions: ["monitoring.coreos.com/v1"] },
      ]),
    ];

    it.concurrent.each(cases)(`${archive} with %s`, async (_, given) => {
      const valuesFiles = given.valuesFiles?.map((data) => tempFile("values.yaml", data));
      const options = { ...given, valuesFiles, namespace: "shop", kubeVersion: "1.34.3" };
      const runHelm = async () => {
        const args = ["template", "rel", path, "--include-crds", ...flagsFor(options)];
        return parseYaml((await helm(args)).stdout).flatMap((document) =>
          document?.kind === "List" ? document.items : (document ?? []),
        );
      };
      const [first, { crds, objects, hooks }] = await Promise.all([
        runHelm(),
        renderChart({ name: "rel", chart: path, ...options }),
      ]);
      const ours = [...crds, ...objects, ...hooks];
      const second = isDeepStrictEqual(ours, first) ? first : await runHelm();
      expect(stableParts(ours, first, second)).toEqual(stableParts(first, first, second));
    });
  }
});
