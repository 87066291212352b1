import type { Layer, Piece } from "./layer.js";
import type { Fields } from "./objects.js";
import type { Random } from "../../support/random.js";
import { REPLACEMENT_PIECES } from "./replacement-pieces.js";
import { toYaml } from "./yaml.js";

const NAMESPACES = ["prod", "shop", "default"];

/** The keys recur, so that one layer overrides what another has added. */
function pairs(random: Random, value: string): Fields {
  const keys = random.several(2, () => random.pick(["team", "tier", "app", "owner", "note"]));
  return Object.fromEntries(keys.map((key) => [key, random.pick([value, value, "1", "yes", ""])]));
}

function image(random: Random): Fields {
  const names = [
    "nginx",
    "nginx",
    "example.com:5000/team/app",
    "busybox",
    "ng.nx",
    ".*/app",
    "nginx:1.25",
    "mirror/nginx",
  ];
  const changes = { newName: "mirror/nginx", newTag: "2", digest: "sha256:def2", tagSuffix: "-rc" };
  return { name: random.pick(names), ...random.someOf(changes, 0.4) };
}

function specs(random: Random, paths: readonly string[]): Fields[] {
  return random.several(3, () => ({
    path: random.pick(paths),
    ...random.pick([
      {},
      { kind: "Widget" },
      { kind: "Widget", group: "example.com" },
      { kind: "Deployment" },
      { version: "v1" },
    ]),
    ...random.someOf({ create: true }, 0.7),
  }));
}

const MAPS = [
  "metadata/labels",
  "spec/extra/labels",
  "spec/parts[]/labels",
  "spec/parts/tags",
  "spec/settings",
  "/spec/a\\/b",
  "spec/template/metadata/labels",
];
const TEXTS = [
  "metadata/name",
  "spec/secretRef/name",
  "spec/secretRef/namespace",
  "spec/parts/name",
  "spec/size",
  "spec/extra/home",
  "metadata/annotations/a\\/b",
];
const IMAGES = [
  "spec/size",
  "spec/template/spec/containers/image",
  "spec/embedded/spec/containers[]/image",
];

function configuration(random: Random): Fields {
  const nameReference = [
    {
      kind: "Secret",
      ...random.someOf({ version: "v1" }),
      fieldSpecs: [
        { kind: "Widget", path: random.pick(["spec/secretRef", "spec/secretRef/name"]) },
        { kind: "ClusterIssuer", path: "spec/ca/secretName" },
      ],
    },
    { kind: "ConfigMap", fieldSpecs: [{ path: "spec/template/spec/volumes/configMap/name" }] },
    {
      kind: "Service",
      version: "v1",
      fieldSpecs: [
        { kind: "CustomResourceDefinition", path: "spec/conversion/webhook/clientConfig/service" },
      ],
    },
  ];
  const tables = {
    namePrefix: specs(random, TEXTS.slice(1)),
    nameSuffix: specs(random, TEXTS.slice(1)),
    namespace: specs(random, TEXTS.slice(1)),
    commonLabels: specs(random, MAPS),
    labels: specs(random, MAPS),
    templateLabels: specs(random, MAPS),
    commonAnnotations: specs(random, MAPS.slice(1)),
    images: specs(random, IMAGES),
    replicas: specs(random, ["spec/size", "spec/scale/count"]),
  };
  return { nameReference: random.some(nameReference), ...random.someOf(tables, 0.25) };
}

function definitions(random: Random): Fields {
  const reference = {
    "x-kubernetes-object-ref-api-version": "v1",
    "x-kubernetes-object-ref-kind": "Secret",
    ...random.someOf({ "x-kubernetes-object-ref-name-key": "other" }, 0.2),
  };
  const type = (properties: Fields): Fields => ({ Schema: { properties } });
  return {
    "example.com/v1.Widget": type({
      apiVersion: {},
      kind: {},
      metadata: {},
      spec: { $ref: "example.com/v1.Spec" },
    }),
    "example.com/v1.Spec": type({
      secretRef: reference,
      settings: { [random.pick(["x-kubernetes-annotation", "x-kubernetes-label-selector"])]: "" },
      size: random.someOf({ "x-kubernetes-identity": "" }),
    }),
  };
}

function builtin(layer: Layer): [kind: string, settings: Fields] {
  const { random, name } = layer;
  const affixed = [{ path: "metadata/name" }, ...specs(random, TEXTS.slice(1))];
  const fieldPath = random.pick(["metadata/namespace", "spec/extra/path", "metadata/labels/tier"]);
  return random.pick<[string, Fields]>([
    ["LabelTransformer", { labels: pairs(random, name), fieldSpecs: specs(random, MAPS) }],
    [
      "AnnotationsTransformer",
      { annotations: pairs(random, name), fieldSpecs: specs(random, MAPS) },
    ],
    [
      "PrefixSuffixTransformer",
      { ...random.someOf({ prefix: "p-", suffix: "-s" }), fieldSpecs: affixed },
    ],
    ["PrefixTransformer", { prefix: "p-", fieldSpecs: specs(random, TEXTS) }],
    ["SuffixTransformer", { suffix: "-s", fieldSpecs: affixed }],
    [
      "ImageTagTransformer",
      { imageTag: image(random), ...random.someOf({ fieldSpecs: specs(random, IMAGES) }) },
    ],
    [
      "ReplicaCountTransformer",
      {
        replica: { name: random.pick(layer.objects).metadata.name, count: 4 },
        fieldSpecs: [{ path: "spec/replicas", create: true }],
      },
    ],
    [
      "NamespaceTransformer",
      {
        metadata: { name, namespace: random.pick(NAMESPACES) },
        ...random.someOf({
          unsetOnly: true,
          setRoleBindingSubjects: random.pick(["defaultOnly", "allServiceAccounts", "none"]),
          fieldSpecs: specs(random, [
            "metadata/namespace",
            "subjects/namespace",
            ...TEXTS.slice(1),
          ]),
        }),
      },
    ],
    [
      "ValueAddTransformer",
      {
        ...random.someOf({ value: "added" }),
        targets: random.several(2, () => ({
          fieldPath,
          ...random.someOf({
            selector: { kind: "Deployment|Widget" },
            filePathPosition: random.below(4),
          }),
        })),
      },
    ],
  ]);
}

export const FIELD_PIECES: readonly Piece[] = [
  [0.25, ({ random, kustomization }) => (kustomization.namespace = random.pick(NAMESPACES))],
  [0.25, ({ name, kustomization }) => (kustomization.namePrefix = `${name}-`)],
  [0.1, ({ name, kustomization }) => (kustomization.nameSuffix = `-${name}`)],
  [0.15, ({ random, name, kustomization }) => (kustomization.commonLabels = pairs(random, name))],
  [
    0.15,
    ({ random, name, kustomization }) => (kustomization.commonAnnotations = pairs(random, name)),
  ],
  [
    0.15,
    (layer) => {
      const { random, name } = layer;
      const entry = (): Fields => ({
        pairs: pairs(random, name),
        ...random.someOf({ includeSelectors: true, includeTemplates: true }),
        ...random.someOf({ fields: specs(random, MAPS) }, 0.2),
      });
      layer.add("labels", ...random.several(2, entry));
    },
  ],
  [0.15, (layer) => layer.add("images", ...layer.random.several(3, () => image(layer.random)))],
  [
    0.1,
    (layer) => {
      const workloads = layer.objects.filter(({ kind }) =>
        /^(?:Deployment|StatefulSet)$/.test(kind),
      );
      for (const { metadata } of layer.random.some(workloads)) {
        layer.add("replicas", { name: metadata.name, count: layer.random.below(4) });
      }
    },
  ],
  [0.1, (layer) => layer.add("configurations", layer.file(toYaml(configuration(layer.random))))],
  [
    0.03,
    (layer) => layer.add("crds", layer.file(JSON.stringify(definitions(layer.random)), "json")),
  ],
  [
    0.12,
    (layer) => {
      const [kind, settings] = builtin(layer);
      const plugin = { apiVersion: "builtin", kind, metadata: { name: "fields" }, ...settings };
      layer.add("transformers", layer.file(toYaml(plugin)));
    },
  ],
  ...REPLACEMENT_PIECES,
];
