import { expect } from "vitest";
import {
  identityFlaws,
  parseDocuments,
  parseYaml,
  plainCopy,
  sourceOf,
} from "../../src/manifest/internal.js";
import { applyPatches, patchList } from "../../src/patch/internal.js";
import { application, type Manifest } from "../kustomize/generated/objects.js";
import { mergePatchFor, operationsFor } from "../kustomize/generated/patch-content.js";
import { toYaml } from "../kustomize/generated/yaml.js";
import { fuzz, generated } from "../support/fuzz/fuzz.js";
import { mutateJson, mutateText, mutateYaml } from "../support/fuzz/mutate.js";
import type { Random } from "../support/random.js";

const SELECTORS = ["tier=edge", "app,tier notin (core, blue)", "!team", "a.io/n>4", "tier!=a"];
const NAMES = [".*", "app.*|web", "(?i)[[:alpha:]]+\\d{1,3}.*", "\\pL+(?:-\\w+)*.*"];
const POINTERS = [
  "",
  "/kind",
  "/apiVersion",
  "/metadata",
  "/metadata/name",
  "/metadata/labels",
  "/spec",
];

/** An entry of `patches` as JSON, with a flaw in its text, its data or its target. */
function patchFor(random: Random, object: Manifest): string {
  const target = { kind: object.kind, name: object.metadata.name };
  const shuffle = () => ({
    op: random.pick(["add", "remove", "replace", "move", "copy", "test"]),
    from: random.pick(POINTERS),
    path: random.pick(POINTERS),
    value: random.pick([null, "a", 1, [], {}, { metadata: {} }]),
  });
  const merge = mergePatchFor(random, object);
  const options = random.someOf({ allowNameChange: true, allowKindChange: true });
  const { patch, ...rest } = random.pick([
    { patch: merge, options },
    { patch: merge, options, target },
    { patch: { apiVersion: "v1", kind: "List", items: [merge] } },
    { patch: operationsFor(random, object), target },
    { patch: random.several(2, shuffle), target },
  ]);
  const text = toYaml(patch);
  const [field, samples] = random.pick([
    ["name", NAMES],
    ["namespace", NAMES],
    ["labelSelector", SELECTORS],
    ["annotationSelector", SELECTORS],
  ] as const);
  const oddTarget = { kind: object.kind, [field]: mutateText(random, random.pick(samples)) };
  return random.pick([
    () => JSON.stringify({ ...rest, patch: mutateYaml(random, text) }),
    () => JSON.stringify({ ...rest, patch: mutateYaml(random, mutateYaml(random, text)) }),
    () => mutateJson(random, { ...rest, patch }),
    () => JSON.stringify({ ...rest, patch: text, target: oddTarget }),
    () => JSON.stringify({ ...rest, patch: text }),
  ])();
}

/** A chart may render any YAML below an object's identity. */
function rendered(random: Random, { apiVersion, kind, metadata, ...body }: Manifest): string {
  const odd = toYaml({ apiVersion, kind, metadata }) + mutateYaml(random, toYaml(body));
  const [first, second] = parseDocuments(odd);
  const isObject = "value" in first && !second && identityFlaws(first.value).length === 0;
  return isObject && random.chance(0.3) ? odd : toYaml({ apiVersion, kind, metadata, ...body });
}

fuzz("a release's patches give objects that can be applied, and edit none in place", {
  inputs: generated((random) => {
    const object = random.pick(application(random, "app1"));
    const patches = random.several(2, () => patchFor(random, object));
    return { object: rendered(random, object), patches };
  }),
  runs: 150,
  codes: ["INVALID_PATCH", "INVALID_OPTION", "LIMIT_EXCEEDED"],
  async take({ object, patches }) {
    const objects = parseYaml(object);
    const parsed = patchList(
      patches.map((text) => JSON.parse(text)),
      "patches",
    );
    const [patched] = await applyPatches(objects, parsed, { namespace: "shop" });
    expect(objects).toStrictEqual(parseYaml(object));
    if (!patched || patched === objects[0]) return;
    expect(identityFlaws(patched)).toEqual([]);
    expect(plainCopy(patched)).toHaveProperty("copy");
    sourceOf(patched, ["spec", "template", "spec", "containers", 0, "name"]);
  },
});
