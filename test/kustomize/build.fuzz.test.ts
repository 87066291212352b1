import { rmSync } from "node:fs";
import { join } from "node:path";
import { buildKustomization } from "../../src/kustomize/index.js";
import { fuzz, generated } from "../support/fuzz/fuzz.js";
import { mutateYaml } from "../support/fuzz/mutate.js";
import type { Random } from "../support/random.js";
import { tempFolder } from "../support/temp.js";
import { buildsLikeKustomize } from "./generated/oracle.js";
import { generateTree, TOP } from "./generated/tree.js";

/** A tree that uses kustomize's features, with a flaw in one file. That file comes first. */
function flawedTree(random: Random): Record<string, string> {
  const tree = generateTree(random.seed);
  const paths = Object.keys(tree);
  const kustomizations = paths.filter((path) => path.endsWith("kustomization.yaml"));
  const path = random.pick(random.chance(0.4) ? kustomizations : paths);
  const { [path]: text, ...others } = tree;
  return { [path]: mutateYaml(random, text), ...others };
}

const inFolder = (build: (folder: string) => Promise<unknown>) => async (tree) => {
  const folder = tempFolder(tree);
  await build(join(folder, TOP)).finally(() => rmSync(folder, { recursive: true }));
};

fuzz("a flawed tree builds", {
  inputs: generated(flawedTree),
  runs: 30,
  codes: ["INVALID_KUSTOMIZATION", "LIMIT_EXCEEDED"],
  take: inFolder(buildKustomization),
});

// docs/kustomize.md lists these differences.
const LONG_KEY = /^[^:\n]{1024,}:/m;
const KNOWN = [
  /: (?:apiVersion|metadata(?:\.\w+)?) must be a (?:map|string)\.$/,
  /no infinity or NaN| is repeated|an OpenAPI schema must be a map|would be no string/,
  /^kustomize refuses: (?:# Warning.*\n)*panic: [^]*: expected \[/,
];

fuzz("a flawed tree builds as with kustomize, or both refuse it", {
  inputs: generated(flawedTree).filter((tree) => !LONG_KEY.test(Object.values(tree)[0])),
  runs: 5,
  codes: [],
  take: inFolder((folder) =>
    buildsLikeKustomize(folder).catch((error) => {
      if (!KNOWN.some((difference) => difference.test(error.message))) throw error;
    }),
  ),
});
