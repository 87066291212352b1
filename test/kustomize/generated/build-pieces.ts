import type { Layer, Piece } from "./layer.js";
import type { Fields } from "./objects.js";
import { toYaml } from "./yaml.js";

function generatorOptions({ random }: Layer): Fields {
  return random.someOf(
    {
      disableNameSuffixHash: true,
      immutable: true,
      labels: { made: "yes" },
      annotations: { by: "generator" },
    },
    0.3,
  );
}

function sources(layer: Layer): Fields {
  const { random, name } = layer;
  const long = "a line that is long enough to wrap when it is in base64, and more <&>\n";
  return {
    ...(random.chance(0.8) && {
      literals: random.some([
        `mode=${name}`,
        'quoted="a b"',
        "url=a=b",
        "empty=",
        "count=1",
        "key='x'",
      ]),
    }),
    ...(random.chance(0.3) && {
      files: [random.pick(["", "named="]) + layer.file(random.pick([long, "x: 1", ""]), "txt")],
    }),
    ...(random.chance(0.25) && {
      envs: [
        layer.file(
          random.pick(['# note\nA=1\n\nB="two"\n', "\ufeffC=3\r\n  D= 4 \r\n", "BARE\n"]),
          "env",
        ),
      ],
    }),
    ...(random.chance(0.25) && { options: generatorOptions(layer) }),
  };
}

/** Generates an object that others refer to, or changes the one that is there. */
function generator(field: string, kind: string, suffix: string): Piece[1] {
  return (layer) => {
    const { random, objects } = layer;
    const { name: owner, namespace } = random.pick(objects).metadata;
    const name = `${/^app\d+/.exec(owner)?.[0] ?? layer.name}-${suffix}`;
    const old = objects.find((each) => each.kind === kind && each.metadata.name === name);
    if (layer.hasTwins) return;
    const metadata = old?.metadata ?? { name, namespace };
    const type = kind === "Secret" && random.chance(0.2) && { type: "example.com/token" };
    const entry = {
      name,
      namespace: metadata.namespace,
      ...(old && { behavior: random.pick(["merge", "merge", "replace"]) }),
      ...type,
      ...sources(layer),
    };
    if (!old) objects.push({ apiVersion: "v1", kind, metadata });
    if (old || random.chance(0.9)) return layer.add(field, entry);
    const { name: _, namespace: __, ...rest } = entry;
    layer.add(
      "generators",
      layer.file(toYaml({ apiVersion: "builtin", kind: `${kind}Generator`, metadata, ...rest })),
    );
  };
}

function localConfig(layer: Layer): void {
  const annotations = { "config.kubernetes.io/local-config": layer.random.pick(["true", "false"]) };
  layer.add(
    "resources",
    layer.file(
      toYaml({
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: `${layer.name}-local`, annotations },
      }),
    ),
  );
}

function anchors(layer: Layer): void {
  const text = `apiVersion: example.com/v1
kind: Gadget
metadata:
  name: ${layer.name}
  labels: &labels {app: ${layer.name}}
spec:
  selector: *labels
  first: &first {size: 1, colour: red}
  second: {size: 2, <<: *first}
`;
  layer.add("resources", layer.file(text));
}

function sortOptions({ random, kustomization }: Layer): void {
  const legacySortOptions = { orderFirst: ["Service", "Widget"], orderLast: ["ConfigMap"] };
  kustomization.sortOptions = random.pick([
    { order: "fifo" },
    { order: "legacy" },
    { order: "legacy", legacySortOptions },
  ]);
}

/** Only for the top: what kustomize makes of a base's schema depends on what it read before. */
function openApi(layer: Layer): void {
  if (layer.name !== "top") return;
  const parts = {
    type: "array",
    items: { type: "object" },
    "x-kubernetes-patch-strategy": "merge",
    "x-kubernetes-patch-merge-key": "name",
  };
  const definitions = {
    Widget: {
      properties: { spec: { $ref: "#/definitions/WidgetSpec" } },
      "x-kubernetes-group-version-kind": [{ group: "example.com", version: "v1", kind: "Widget" }],
    },
    WidgetSpec: { properties: { parts } },
  };
  layer.kustomization.openapi = { path: layer.file(JSON.stringify({ definitions }), "json") };
}

export const BUILD_PIECES: readonly Piece[] = [
  [0.3, generator("configMapGenerator", "ConfigMap", "config")],
  [0.2, generator("secretGenerator", "Secret", "secret")],
  [0.1, (layer) => (layer.kustomization.generatorOptions = generatorOptions(layer))],
  [0.03, localConfig],
  [0.03, anchors],
  [0.08, sortOptions],
  [0.05, openApi],
  [
    0.03,
    (layer) =>
      layer.add(
        "buildMetadata",
        ...layer.random.some(
          ["originAnnotations", "transformerAnnotations", "managedByLabel"],
          0.6,
        ),
      ),
  ],
];

/** Each makes a tree invalid. */
export const FAULTS: readonly Piece[1][] = [
  (layer) => layer.add("resources", "missing.yaml"),
  (layer) => layer.add("resources", "."),
  (layer) => layer.add("resources", layer.file("a: [")),
  (layer) => layer.add("resources", layer.file("apiVersion: v1\nkind: ConfigMap\n")),
  (layer) =>
    layer.add(
      "resources",
      layer.file(
        "kind: A\nmetadata: {name: a}\n---\nkind: A\nmetadata: {name: a, namespace: default}\n",
      ),
    ),
  (layer) => {
    layer.tree["outside.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: outside}\n";
    layer.add("resources", "../outside.yaml");
  },
  (layer) => (layer.tree[`${layer.name}/kustomization.yml`] = "resources: []\n"),
  (layer) => (layer.kustomization.resource = []),
  (layer) => (layer.kustomization.namePrefix = 5),
  (layer) => (layer.kustomization.kind = "Other"),
  (layer) =>
    layer.add("configMapGenerator", { name: "absent", behavior: "merge", literals: ["a=b"] }),
  (layer) => layer.add("configMapGenerator", { name: "twice", literals: ["a=b", "a=c"] }),
  (layer) => layer.add("secretGenerator", { name: "bare", literals: ["a"] }),
  (layer) => layer.add("patches", { patch: "apiVersion: v1\nkind: Pod\nmetadata: {name: absent}" }),
  (layer) => layer.add("patches", { patch: "- {op: add, path: /a, value: 1}" }),
  (layer) =>
    layer.add("patches", { target: { name: ".*" }, patch: "- {op: remove, path: /absent}" }),
  (layer) =>
    layer.add("patches", { target: { name: "(" }, patch: "- {op: add, path: /a, value: 1}" }),
  (layer) =>
    layer.add("patches", {
      target: { labelSelector: "a=b=c" },
      patch: "- {op: add, path: /a, value: 1}",
    }),
  (layer) => layer.add("patches", { target: { name: ".*" }, patch: "spec: {}" }),
  (layer) =>
    layer.add("patches", {
      target: { name: ".*" },
      patch: "kind: A\nmetadata: {name: a}\n$patch: other",
    }),
  (layer) =>
    layer.add("patches", {
      target: { name: ".*" },
      patch: "kind: A\nmetadata: {name: a}\n---\nkind: A\nmetadata: {name: b}",
    }),
  (layer) => layer.add("replicas", { name: "absent", count: 1 }),
  (layer) => layer.add("buildMetadata", "other"),
];
