import { isDeepStrictEqual } from "node:util";
import { expect } from "vitest";
import { renderChart } from "../../../src/helm/render-chart.js";
import { parseYaml } from "../../../src/manifest/yaml.js";
import { helm } from "../../support/programs.js";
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

/** Compares a real chart's objects with helm's, apart from what is new on each of helm's runs. */
export async function expectObjectsOfHelm(chart: string, given: Options, program = helm) {
  const options = { ...given, namespace: "shop", kubeVersion: "1.34.3" };
  const runHelm = async () => {
    const args = ["template", "rel", chart, "--include-crds", ...flagsFor(options)];
    return parseYaml((await program(args)).stdout).flatMap((document) =>
      document?.kind === "List" ? document.items : (document ?? []),
    );
  };
  // Ours runs between helm's two, so that a time on which they agree is ours too.
  const first = await runHelm();
  const { crds, objects, hooks } = await renderChart({ name: "rel", chart, ...options });
  const ours = [...crds, ...objects, ...hooks];
  if (isDeepStrictEqual(ours, first)) return;
  const second = await runHelm();
  expect(stableParts(ours, first, second)).toEqual(stableParts(first, first, second));
}
