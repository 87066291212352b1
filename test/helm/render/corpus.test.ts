import { readdirSync } from "node:fs";
import { join } from "node:path";
import { it } from "vitest";
import { loadChart } from "../../../src/helm/chart/load.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { tempFile } from "../../support/temp.js";
import { expectObjectsOfHelm } from "./corpus-oracle.js";
import { FEATURE_SETS } from "./corpus-values.js";
import type { Options } from "./oracle.js";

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
      await expectObjectsOfHelm(path, { ...given, valuesFiles });
    });
  }
});
