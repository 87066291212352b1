// Rules of kustomize that real and generated trees seldom reach. The real program is the oracle.
import { describe, expect, it } from "vitest";
import { buildsLikeKustomize } from "./generated/oracle.js";
import { configMap, type Files, plugin, treeOf } from "./trees.js";

type Case = [name: string, kustomization: string, files?: Files];

const A = "resources: [a.yaml]\n";
const NAME = "fieldSpecs: [{path: metadata/name}]\n";
const reading = (name: string, text: string): Case => [name, A, { "a.yaml": text }];
const list = (kind: string, name: string) =>
  `{apiVersion: v1, kind: ${kind}, items: [{kind: A, metadata: {name: ${name}, annotations: {a: 1.10}}}]}\n`;
const validator = (key: string) =>
  plugin(
    "LabelTransformer",
    `labels: {${key}: x}\nfieldSpecs: [{path: metadata/labels, create: true}]`,
  );

const patching = (name: string, patch: string): Case => [
  name,
  `${A}patches: [{path: p.yaml, target: {name: a}}]`,
  { "a.yaml": configMap("a", "data: {b: c}"), "p.yaml": patch },
];
const marking = (target: string, index: number) =>
  `- {target: ${target}, patch: "- {op: add, path: /m${index}, value: 1}"}\n`;

const BUILT: Case[] = [
  patching("a repeated key in a merged map", configMap("a", "data: {b: d, b: e}\ndata: {f: g}")),
  patching(
    "a JSON patch of two documents",
    "- {op: add, path: /b, value: 1}\n---\n- {op: remove, path: /b}",
  ),
  reading("a comment that touches a marker", `${configMap("a")}---#b\n${configMap("b")}`),
  patching("an empty entry in a patch", configMap("a", "list:\n- b\n-\n")),
  [
    "a name that a merge patch turns into a number",
    `${A}replacements: [{sourceValue: "2", targets: [{select: {name: a}}]}]\ntransformers: [t.yaml]`,
    {
      "t.yaml": plugin(
        "PatchTransformer",
        'target: {name: a}\npatch: "{kind: A, metadata: {name: b}}"',
      ),
    },
  ],
  [
    "targets with patterns and selectors, also after edits",
    `${A}commonLabels: {late: x}\npatchesJson6902:\n${marking("{name: .*, labelSelector: late}", 99)}patches:\n` +
      '- {target: {labelSelector: app=b}, patch: "{kind: A, metadata: {name: a, labels: {app: c}}}"}\n' +
      [
        ...[
          "a.b",
          "a\\.b",
          "a-.*",
          "ab?",
          "ab*",
          "^(a|ab)$",
          "a|.*c",
          "a(x|-b)",
          "(?i)AB",
          "..b",
          "a.{0}",
        ].map((name) => `{name: '${name}'}`),
        ...["app", "app=b", "app=c", "app in (c,1)", "app!=c", "!app", "app>0"].map(
          (selector) => `{labelSelector: '${selector}'}`,
        ),
      ]
        .map(marking)
        .join(""),
    {
      "a.yaml": [
        ...["a", "a.b", "a-b", "a-b-c"].map((name) => configMap(name)),
        configMap("ab", "  labels: {app: b}\n"),
        configMap("c", "  labels: {app: 1}\n"),
      ].join("---\n"),
    },
  ],
  ["an empty list of resources", "resources: []"],
  [
    "keys in any case, and only the first document",
    "RESOURCES: [a.yaml]\nnameprefix: x\n---\na: 1",
  ],
  reading(
    "scalars",
    configMap(
      "a",
      "plain:\n- yes\n- 0644\n- 1e3\n- 2020-1-1\n- 2001-12-14 21:59:43.10\n- 9223372036854775807\n" +
        "flow: {time: 2001-12-14 21:59:43.10, none: }\nnone:\n",
    ),
  ),
  reading(
    "annotations",
    configMap(
      "a",
      "  annotations:\n    a: 1.10\n    b:\n    c: null\n    d: {e: f}\n    g: 1\n    g: 2\n" +
        "    config.kubernetes.io/index: '3'\n    h: >\n      i\n        j\n",
    ) + `---\n${configMap("b", "  annotations: {}\n  labels: {}\n")}`,
  ),
  reading(
    "folded blocks next to an indented line",
    configMap(
      "a",
      "a: >\n  b\n    c\n  d\ne: >2\n    f\n  g\n\n  h\ni: >+\n  j\n\nk: >\n  l \n    m\n",
    ),
  ),
  reading("merge keys", configMap("a", "b: &b {c: 1, d: 2}\ne: {c: 3, <<: [*b, {d: 4, f: 5}]}\n")),
  [
    "lists, alone in a file and among other objects",
    "resources: [a.yaml, b.yaml]\nsortOptions: {order: fifo}",
    { "a.yaml": `${list("AList", "first")}---\n${configMap("a")}`, "b.yaml": list("List", "b") },
  ],
  [
    "the sources of generators",
    `configMapGenerator:
- {name: empty}
- {name: all, env: a.env, files: [a.txt, key=a.bin], literals: ['d="x"', "e='x", "f=<&>\\u2028"]}
secretGenerator:
- {name: empty}
- {name: long, type: t, literals: [a=${"x".repeat(51)}, b=${"x".repeat(52)}, c=${"x".repeat(105)}]}`,
    {
      "a.env": '\ufeff A=1 \r\n# note\r\nHOME\r\nC="2"',
      "a.txt": "\ufeffa \r\n\r\n",
      "a.bin": Uint8Array.of(255, 0),
    },
  ],
  [
    "generators that merge and replace",
    `${A}configMapGenerator:
- {name: a, behavior: merge, literals: [z=1]}
- {name: b, literals: [c=1], options: {labels: {d: e}}}
- {name: b, behavior: replace, literals: [z=1]}`,
    { "a.yaml": configMap("a", "  finalizers: [x]\ndata:\n  b: 1.10\n  c:\nimmutable: true\n") },
  ],
  [
    "a patch that erases the annotations, and the hash with them",
    "configMapGenerator: [{name: a}]\npatches: [{path: p.yaml}]",
    { "p.yaml": configMap("a", "  annotations:\n") },
  ],
  [
    "buildMetadata",
    `buildMetadata: [originAnnotations, transformerAnnotations, managedByLabel]
resources: [base]
generators: [g.yaml]
transformers: [t.yaml]
labels: [{pairs: {a: b}}]
images: [{name: a}, {name: b}]`,
    {
      "base/kustomization.yaml":
        "resources: [./b.yaml]\nsecretGenerator: [{name: s}]\nnamespace: x",
      "base/b.yaml": configMap("b"),
      "g.yaml": plugin("ConfigMapGenerator"),
      "t.yaml": plugin("PrefixSuffixTransformer", `prefix: 1\nunknown: key\n${NAME}`),
    },
  ],
  [
    "plugins that a kustomization makes",
    `${A}transformers: [t]\ngenerators: [g.yaml]\nvalidators: [v.yaml]`,
    {
      "t/kustomization.yaml": `resources: [t.yaml]
patches: [{target: {name: x}, patch: '[{"op": "add", "path": "/suffix", "value": "-s"}]'}]`,
      "t/t.yaml": plugin("SuffixTransformer", NAME),
      "g.yaml": plugin(
        "IAMPolicyGenerator",
        "cloud: gke\nkubernetesService: {name: k}\nserviceAccount: {name: s, projectId: p}",
      ),
      "v.yaml": validator("validated-by"),
    },
  ],
  [
    "an empty entry among the plugins",
    `${A}transformers: [""]\ngenerators: [null]\nvalidators: [""]`,
  ],
  [
    "an order of one's own",
    `${A}secretGenerator: [{name: s}]\nsortOptions: {order: legacy, legacySortOptions: {orderLast: [ConfigMap]}}`,
  ],
];

const REFUSED: Case[] = [
  ["an empty kustomization", "kind: Kustomization\nresources:"],
  ["an unknown field", `${A}inventory: {}`],
  ["a boolean for a string", `${A}namespace: n`],
  ["another apiVersion", `${A}apiVersion: v1`],
  ["two kustomization files", A, { Kustomization: A }],
  [
    "an object twice",
    "resources: [a.yaml, b.yaml]",
    { "b.yaml": configMap("a", "  namespace: default") },
  ],
  [
    "a component as a base",
    "resources: [c]",
    { "c/Kustomization": "kind: Component\nresources: []" },
  ],
  ["a base as a component", "components: [c]", { "c/Kustomization": "resources: []" }],
  ["nothing but an empty list of bases", "bases: []"],
  ["a merge into nothing", "configMapGenerator: [{name: a, behavior: merge}]"],
  ["a generator over an object", `${A}configMapGenerator: [{name: a}]`],
  ["a key given twice", "secretGenerator: [{name: a, literals: [b=1, b=2]}]"],
  ["empty merge patches", `${A}patchesStrategicMerge: [p.yaml]`, { "p.yaml": "# none" }],
  ["a validator that edits", `${A}validators: [v.yaml]`, { "v.yaml": validator("other") }],
  ["a repeated table", `${A}configurations: [c.yaml]`, { "c.yaml": "images: []\nimages: []" }],
  ["a map for the apiVersion", `${A}apiVersion: {toString: 1}`],
  [
    "a schema that is text",
    `${A}openapi: {path: s.json}`,
    { "s.json": '"a"', "a.yaml": "{apiVersion: a/v1, kind: A, metadata: {name: a}}" },
  ],
  [
    "a repeated key in a plugin's settings",
    `${A}transformers: [t.yaml]`,
    { "t.yaml": plugin("PrefixTransformer", `prefix: a\nprefix: b\n${NAME}`) },
  ],
  patching("a patch whose kind is a list", "{kind: [A], metadata: {name: a}}"),
  patching("a patch whose name is a map", "{kind: A, metadata: {name: {toString: 1}}}"),
  ["a patch that names only a kind of list", `${A}patches: [{patch: "kind: List"}]`],
  patching("a name that becomes a list", "- {op: replace, path: /metadata/name, value: [b]}"),
  patching("a kind that becomes a map", "- {op: replace, path: /kind, value: {toString: 1}}"),
  reading("base64 with no padding", configMap("a", "data: {b: !!binary aGk}")),
  reading("a repeated key", configMap("a", "data: {b: c, b: d}")),
  patching("a repeated key in a map that a patch adds", configMap("a", "new: {b: c, b: d}")),
  reading("a number as a key", configMap("a", "data: {80: a}")),
  reading("an object with no name", "kind: Job\nmetadata: {generateName: a}"),
  reading("an object on a marker's line", `${configMap("a")}--- {kind: A, metadata: {name: b}}\n`),
];

describe.concurrent("like kustomize", () => {
  it.each(BUILT)("builds %s", async (_, kustomization, files = {}) => {
    expect(await buildsLikeKustomize(treeOf(kustomization, files))).toBe(true);
  });

  it.each(REFUSED)("refuses %s", async (_, kustomization, files = {}) => {
    expect(await buildsLikeKustomize(treeOf(kustomization, files))).toBe(false);
  });
});
