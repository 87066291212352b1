import type { Layer, Piece } from "./layer.js";
import type { Fields, Manifest } from "./objects.js";
import { mergePatchFor, operationsFor } from "./patch-content.js";
import { toYaml } from "./yaml.js";

function exactTarget({ apiVersion, kind, metadata }: Manifest): Fields {
  const [version, group] = apiVersion.split("/").reverse();
  return { ...(group && { group }), version, kind, name: metadata.name };
}

function anyTarget({ random }: Layer, object: Manifest): Fields {
  const { kind, metadata } = object;
  return random.pick([
    exactTarget(object),
    { kind, name: metadata.name },
    { kind },
    {
      kind,
      name: random.pick([
        `${metadata.name.slice(0, 2)}.*`,
        `(?i)${metadata.name.toUpperCase()}|x+`,
        "[a-z]+\\d",
        "app",
      ]),
    },
    { kind, namespace: random.pick(["default", "shop", "prod", ".*"]) },
    {
      kind,
      labelSelector: random.pick([
        "tier=edge",
        "tier!=edge",
        "app,tier in (core, blue)",
        "!team",
        "tier notin (core)",
      ]),
    },
    { kind, annotationSelector: random.pick(["owner=ops", "owner"]) },
  ]);
}

function inlineOrFile(layer: Layer, text: string): Fields {
  return layer.random.chance(0.5) ? { patch: text } : { path: layer.file(text) };
}

function operations({ random }: Layer, object: Manifest): string {
  const list = operationsFor(random, object);
  return random.chance(0.2) && !JSON.stringify(list).includes("RAW")
    ? JSON.stringify(list, null, 1)
    : toYaml(list);
}

function namedPatches({ random, objects }: Layer): string {
  return toYaml(...random.several(2, () => mergePatchFor(random, random.pick(objects))));
}

function targetedMerge(layer: Layer): Fields {
  const object = layer.random.pick(layer.objects);
  const patch = mergePatchFor(layer.random, object);
  if (layer.random.chance(0.5)) patch.metadata.name = "any";
  return { target: anyTarget(layer, object), ...inlineOrFile(layer, toYaml(patch)) };
}

function targetedOperations(layer: Layer): Fields {
  const object = layer.random.pick(layer.objects);
  return { target: exactTarget(object), ...inlineOrFile(layer, operations(layer, object)) };
}

function rename(layer: Layer): void {
  const { random } = layer;
  const object = random.pick(layer.objects);
  const name = `${layer.name}-renamed`;
  const options = random.someOf({ allowNameChange: true, allowKindChange: true }, 0.6);
  const kind = object.kind === "Deployment" ? "StatefulSet" : object.kind;
  const patch = random.chance(0.5)
    ? { apiVersion: object.apiVersion, kind, metadata: { name } }
    : [{ op: "replace", path: "/metadata/name", value: name }];
  layer.add("patches", { target: exactTarget(object), patch: toYaml(patch), options });
}

function remove(layer: Layer): void {
  if (layer.objects.length < 2) return;
  const object = layer.random.pick(layer.objects);
  const { apiVersion, kind, metadata } = object;
  const patch = toYaml({
    $patch: "delete",
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace },
  });
  layer.add("patches", { patch, ...(layer.random.chance(0.5) && { target: exactTarget(object) }) });
  layer.objects = layer.objects.filter((each) => each !== object);
}

function transformer(layer: Layer): void {
  const [kind, make] = layer.random.pick([
    ["PatchTransformer", targetedMerge],
    ["PatchTransformer", targetedOperations],
    ["PatchStrategicMergeTransformer", () => ({ paths: [layer.file(namedPatches(layer))] })],
    [
      "PatchJson6902Transformer",
      () => {
        const { patch, ...rest } = targetedOperations(layer);
        return { ...rest, jsonOp: patch };
      },
    ],
  ] as const);
  const config = toYaml({
    apiVersion: "builtin",
    kind,
    metadata: { name: "patcher" },
    ...make(layer),
  });
  layer.add("transformers", layer.random.chance(0.3) ? config : layer.file(config));
}

/** A patch with no target is refused where two objects once had its name. */
const ifUnambiguous =
  (use: Piece[1]): Piece[1] =>
  (layer) => {
    if (!layer.hasTwins) use(layer);
  };

export const PATCH_PIECES: readonly Piece[] = [
  [0.04, ifUnambiguous(remove)],
  [0.15, (layer) => layer.add("patches", targetedOperations(layer))],
  [0.2, ifUnambiguous((layer) => layer.add("patches", inlineOrFile(layer, namedPatches(layer))))],
  [0.2, (layer) => layer.add("patches", targetedMerge(layer))],
  [0.05, rename],
  [
    0.08,
    ifUnambiguous((layer) => {
      const text = namedPatches(layer);
      layer.add("patchesStrategicMerge", layer.random.chance(0.3) ? text : layer.file(text));
    }),
  ],
  [0.05, (layer) => layer.add("patchesJson6902", targetedOperations(layer))],
  [0.04, transformer],
];
