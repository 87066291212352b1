import type { Layer, Piece } from "./layer.js";
import type { Fields, Manifest } from "./objects.js";
import type { Random } from "../../support/random.js";
import { anyScalar, toYaml } from "./yaml.js";

/** The steps to a field that the object has, picking from lists in each of the ways. */
function pathInto(random: Random, value: unknown, wildcard: string): string[] {
  if (Array.isArray(value) && value.length > 0) {
    const index = random.below(value.length);
    const item: unknown = value[index];
    const { name } = item as { name?: string };
    const filter = typeof item === "string" ? `[=${item}]` : name && `[name=${name}]`;
    const step = random.pick([String(index), filter || "0", filter || "0", wildcard]);
    return [step, ...pathInto(random, item, wildcard)];
  }
  const keys = typeof value === "object" && value !== null ? Object.keys(value) : [];
  if (keys.length === 0 || random.chance(0.03)) return [];
  const key = random.pick(keys);
  return [key, ...pathInto(random, (value as Fields)[key], wildcard)];
}

function fieldOf(random: Random, object: Manifest, wildcard: string): string {
  const { metadata, ...rest } = object;
  const body = Object.entries(rest).filter(([, value]) => typeof value === "object");
  const steps = pathInto(random, Object.fromEntries(body), wildcard);
  if (steps.length > 0 && random.chance(0.8)) return steps.join(".");
  return metadata.labels ? "metadata.labels.app" : "metadata.name";
}

const NEW_FIELDS = [
  "metadata.labels.team",
  "metadata.labels.tier",
  "metadata.annotations.note",
  "metadata.annotations.[example.com/copy]",
  "metadata.labels.example\\.com/copy",
  "spec.copies.0.value",
  "spec.copies.[name=first].value",
  "spec.copies.[=item]",
  "spec.copy",
];

function targetOf(layer: Layer): Fields {
  const { random } = layer;
  const object = random.pick(layer.objects);
  const { kind, metadata } = object;
  const parts = { delimiter: random.pick([":", "-", "/"]), index: random.below(4) - 1 };
  const options = random.chance(0.25) ? parts : {};
  if (random.chance(0.5)) {
    const fieldPaths = [fieldOf(random, object, "*")];
    return {
      select: { kind, name: metadata.name },
      fieldPaths,
      options: { ...options, ...random.someOf({ create: true }, 0.2) },
    };
  }
  const selector = (): Fields =>
    random.someOf(
      {
        kind: random.pick([kind, "Deployment|Service", ".*Role.*"]),
        name: random.pick([metadata.name, "app.*", `${layer.name}-.*`]),
        namespace: random.pick(["default", "shop", "prod", ".+"]),
        group: "apps",
        version: "v1",
        labelSelector: random.pick(["tier=edge", "team", "tier notin (core)"]),
        annotationSelector: "owner",
      },
      0.2,
    );
  return {
    select: selector(),
    ...random.someOf({ reject: random.several(2, selector) }),
    fieldPaths: random.several(2, () => random.pick(NEW_FIELDS)),
    options: { ...options, create: true },
  };
}

function replacement(layer: Layer): Fields {
  const { random } = layer;
  const object = random.pick(layer.objects);
  const source = {
    kind: object.kind,
    name: object.metadata.name,
    ...random.someOf({ fieldPath: fieldOf(random, object, "-") }, 0.7),
    ...random.someOf({ options: { delimiter: random.pick([":", "-", "p"]) } }, 0.15),
  };
  const isLiteral = layer.hasTwins || random.chance(0.2);
  return {
    ...(isLiteral
      ? { sourceValue: random.pick(["7", "text", "true", "1.10", "a: b"]) }
      : { source }),
    targets: random.several(2, () => targetOf(layer)),
  };
}

function addObject(layer: Layer, object: Manifest): void {
  layer.add("resources", layer.file(toYaml(object)));
}

const COMMENTS = ["", "", "", "# above\n", "\n# apart\n", "# below\n\n", "\n"];

/** A ConfigMap that holds documents, and a replacement that reaches into one. */
function embedded(layer: Layer): void {
  const { random } = layer;
  const document = {
    log: { level: random.pick(["info", "3", "a b"]), keep: anyScalar(random) },
    hosts: [
      { name: "a", address: "one" },
      { name: "b", address: "two" },
    ],
    tags: ["x", anyScalar(random)],
  };
  const commented = toYaml(document).replace(
    /^( *)((?:log|level|hosts|tags|address|- name):.*)$/gm,
    (_, margin: string, line: string) => {
      const comment = random.pick(COMMENTS).replace("#", `${margin}#`);
      return `${comment}${margin}${line}${random.pick(["", "", " # beside"])}`;
    },
  );
  const name = `${layer.name}-documents`;
  const text = random.pick([
    commented,
    commented,
    JSON.stringify(document),
    JSON.stringify(document, null, 4),
  ]);
  addObject(layer, {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name },
    data: { "app.conf": text },
  });
  const path = random.pick([
    "log.level",
    "hosts.[name=b].address",
    "hosts.*.name",
    "tags.0",
    "log",
    "log.new.field",
  ]);
  layer.add("replacements", {
    sourceValue: random.pick(["debug", "5", "<a>", "a: b", "two\nlines", "", "true"]),
    targets: [
      {
        select: { name },
        fieldPaths: [`data.${random.pick(["app\\.conf", "[app.conf]"])}.${path}`],
        options: { create: path.includes("new"), ...random.someOf({ delimiter: "n" }, 0.1) },
      },
    ],
  });
}

/** A var, and fields of each sort that use it. */
function variable(layer: Layer): void {
  const { random, kustomization } = layer;
  if (layer.hasTwins) return;
  const object = random.pick(layer.objects);
  const name = layer.name.toUpperCase();
  const fieldPath = fieldOf(random, object, "0").replace(/\.(\d+)/g, random.pick(["[$1]", ".$1"]));
  const { apiVersion, kind, metadata } = object;
  layer.add("vars", {
    name,
    objref: { apiVersion, kind, name: metadata.name },
    ...random.someOf({ fieldref: { fieldPath } }, 0.7),
  });
  const use = (): string =>
    random.pick([
      `$(${name})`,
      `$(${name})`,
      `a$(${name})$(OTHER)`,
      `$$(${name})$$`,
      `$($(${name}))$(`,
    ]);
  addObject(layer, {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `${layer.name}-user`, labels: { use: use() }, annotations: { use: use() } },
    spec: {
      hostname: use(),
      containers: [{ name: "main", args: [use(), use()], env: [{ name: "A", value: use() }] }],
    },
  });
  if (random.chance(0.3))
    kustomization[random.pick(["commonLabels", "commonAnnotations"])] = { note: use() };
}

export const REPLACEMENT_PIECES: readonly Piece[] = [
  [0.12, (layer) => layer.add("replacements", replacement(layer))],
  [
    0.03,
    (layer) => {
      const content = layer.random.pick([replacement(layer), [replacement(layer)]]);
      layer.add("replacements", { path: layer.file(toYaml(content)) });
    },
  ],
  [0.05, embedded],
  [0.06, variable],
];
