import { entriesOf, type Fields, type Manifest } from "./objects.js";
import type { Random } from "../../support/random.js";
import { anyScalar, raw } from "./yaml.js";

const KEYS = [
  "name",
  "containerPort",
  "port",
  "protocol",
  "mountPath",
  "topologyKey",
  "whenUnsatisfiable",
];
/** Other steps of a build read these, and mostly refuse a value of another type. */
const TYPED = /^(?:image|kind|apiVersion|apiGroup|namespace|\w*[nN]ame)$/;

const isMap = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A strategic merge patch that names the object, and changes fields that it has and has not. */
export function mergePatchFor(
  random: Random,
  { apiVersion, kind, metadata, ...body }: Manifest,
): Manifest {
  const { name, namespace } = metadata;
  const extras = {
    labels: { [random.pick(["tier", "team"])]: random.pick(["blue", "blue", 7, null]) },
    annotations: { [random.pick(["owner", "note"])]: anyScalar(random) },
    finalizers: random.some(["c", "b", "a"]),
  };
  return {
    apiVersion,
    kind,
    metadata: { name, ...(namespace && { namespace }), ...random.someOf(extras, 0.2) },
    ...changedFields(random, body, 1),
  };
}

function changedFields(random: Random, map: Fields, share: number): Fields {
  const chosen = Object.entries(map).filter(
    ([key, value]) =>
      !TYPED.test(key) &&
      random.chance(isMap(value) || key === "containers" ? Math.max(share, 0.75) : share),
  );
  return Object.fromEntries(chosen.map(([key, value]) => [key, changed(random, key, value)]));
}

function changed(random: Random, key: string, value: unknown): unknown {
  if (random.chance(0.03)) return random.pick([null, raw("")]);
  if (Array.isArray(value)) return changedList(random, key, value);
  if (!isMap(value)) return key === "resources" ? { requests: { cpu: "1" } } : anyScalar(random);
  const fields = changedFields(random, value, 0.4);
  const isFreeForm = /^(?:labels|annotations|matchLabels|selector|data|stringData)$/.test(key);
  if (random.chance(0.15))
    fields.added =
      isFreeForm || random.chance(0.5)
        ? anyScalar(random)
        : { inner: anyScalar(random), gone: null };
  if ("containers" in value && random.chance(0.3)) {
    const list = random.pick(["volumes", "initContainers", "tolerations", "resourceClaims"]);
    fields[list] = changedList(random, list, entriesOf(random, list, "extra"));
  }
  if (random.chance(0.05) && key !== "roleRef")
    fields.$patch = random.pick(["replace", "delete", "merge"]);
  return fields;
}

function changedList(random: Random, key: string, list: unknown[]): unknown[] {
  const [first] = list;
  if (!isMap(first)) return ["other", ...random.some(list)];
  if (key === "subjects" || key === "rules") return list.toReversed();
  const family = key === "ports" ? ("port" in first ? "servicePorts" : "containerPorts") : key;
  const entries: unknown[] = random.some(list.filter(isMap), 0.6).map((entry) => {
    const keys = Object.entries(entry).filter(
      ([name]) => KEYS.includes(name) && !random.chance(name === "protocol" ? 0.2 : 0.01),
    );
    const others = Object.fromEntries(
      Object.entries(entry).filter(([name]) => !KEYS.includes(name)),
    );
    const directive = random.chance(0.15) && {
      $patch: random.pick(["delete", "delete", "replace", "merge"]),
    };
    return { ...Object.fromEntries(keys), ...changedFields(random, others, 0.5), ...directive };
  });
  if (random.chance(0.4))
    entries.splice(random.below(entries.length + 1), 0, ...entriesOf(random, family, "extra"));
  if (random.chance(0.07))
    entries.splice(random.below(entries.length + 1), 0, {
      $patch: random.pick(["replace", "replace", "delete", "merge"]),
    });
  return random.chance(0.3) ? entries.toReversed() : entries;
}

interface Place {
  readonly path: string;
  readonly value: unknown;
}

function placesIn(value: unknown, path: string): Place[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, field]: [string, unknown]) => {
    const inner = `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return TYPED.test(key) ? [] : [{ path: inner, value: field }, ...placesIn(field, inner)];
  });
}

/** Operations that fit the object as it was first written. Only the last may move or remove. */
export function operationsFor(random: Random, { metadata: _, ...body }: Manifest): Fields[] {
  const places = placesIn(body, "");
  const harmless = (): Fields =>
    random.pick([
      { op: "add", path: "/metadata/annotations/example.com~1note", value: anyScalar(random) },
      {
        op: random.pick(["add", "replace"]),
        path: "/extra",
        value: { list: [1, "two"], scalar: anyScalar(random) },
      },
      { op: "copy", from: "/metadata/name", path: "/copied" },
      { op: "test", path: "/kind", value: body.kind },
    ]);
  if (places.length === 0) return [harmless()];
  const { path, value } = random.pick(places);
  const choices: Fields[] = [
    { op: "remove", path },
    { op: "move", from: path, path: "/moved" },
    { op: "copy", from: path, path: "/copied" },
  ];
  if (Array.isArray(value) && value.length > 0) {
    const entry: unknown = isMap(value[0]) ? { ...value[0], name: "inserted" } : "inserted";
    for (const index of ["-", "0", "-1", "1"])
      choices.push({ op: "add", path: `${path}/${index}`, value: entry });
    choices.push({ op: "replace", path: `${path}/-1`, value: entry });
  } else if (isMap(value)) {
    choices.push(
      { op: "add", path: `${path}/added`, value: "text" },
      { op: "replace", path: `${path}/missing`, value: "text" },
    );
  } else if (typeof value !== "object") {
    choices.push({ op: "replace", path, value: anyScalar(random) });
  }
  return [...random.several(3, harmless).slice(1), random.pick(choices)];
}
