import { isDeepStrictEqual } from "node:util";
import { isRecord, type KubeObject } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  groupKind,
  matchFields,
  withField,
} from "../../manifest/internal.js";
import { counterpart, podSpecPath } from "./shape.js";

type Item = Record<string, unknown>;

/** A list in which the server lets a key repeat, except in a server-side apply. */
interface KeyedList {
  readonly keyOf: (item: Item) => unknown;
  /** The list with two items of one key as one. Undefined if that would change what it means. */
  readonly join: (items: readonly Item[], first: number, second: number) => Item[] | undefined;
}

const BY_NAME: KeyedList = {
  keyOf: ({ name }) => name,
  join: (items, _, second) => items.toSpliced(second, 1),
};

/** The last variable of a name wins, but `$(NAME)` reads the one that comes before it. */
const ENV: KeyedList = {
  keyOf: ({ name }) => name,
  join(items, first, second) {
    const isRead = items
      .slice(first + 1, second + 1)
      .some(({ value }) => String(value).includes(`$(${String(items[first]?.name)})`));
    if (!isRead) return items.toSpliced(first, 1);
    const isConstant = !String(items[first]?.value).includes("$(");
    const isSame = isConstant && isDeepStrictEqual(items[first], items[second]);
    return isSame ? items.toSpliced(second, 1) : undefined;
  },
};

const PORTS: KeyedList = {
  keyOf: ({ containerPort, protocol }) => JSON.stringify([containerPort, protocol ?? "TCP"]),
  join(items, first, second) {
    const [a = {}, b = {}] = [items[first], items[second]];
    const agree = Object.keys(a).every((key) => b[key] === undefined || b[key] === a[key]);
    return agree ? items.with(first, { ...a, ...b }).toSpliced(second, 1) : undefined;
  },
};

const HOST_ALIASES: KeyedList = {
  keyOf: ({ ip }) => ip,
  join(items, first, second) {
    const hostnames = [...new Set([first, second].flatMap((at) => items[at]?.hostnames ?? []))];
    return items.with(first, { ...items[first], hostnames }).toSpliced(second, 1);
  },
};

/** Joins the list items that repeat a key, wherever one item can say what both did. */
export function withJoinedRepeats(given: KubeObject): KubeObject {
  const manifest = listsWithRepeats(given).reduce(
    (rest, { path, items, list }) => withField(rest, path, joinRepeats(items, list) ?? items),
    given,
  );
  const { finalizers } = manifest.metadata;
  if (!Array.isArray(finalizers) || new Set(finalizers).size === finalizers.length) return manifest;
  return withField(manifest, ["metadata", "finalizers"], [...new Set(finalizers)]);
}

function joinRepeats(items: Item[], list: KeyedList): Item[] | undefined {
  const keys = items.map(list.keyOf);
  const second = keys.findIndex((key, index) => keys.indexOf(key) < index);
  if (second < 0) return items;
  const joined = list.join(items, keys.indexOf(keys[second]), second);
  return joined && joinRepeats(joined, list);
}

/** Whether only a client-side apply takes the manifest as it is. */
export function repeatsListKey(manifest: KubeObject): boolean {
  return repeatPaths(manifest).length > 0 || withJoinedRepeats(manifest) !== manifest;
}

/** The lists in which a key repeats. */
export function repeatPaths(manifest: KubeObject): FieldPath[] {
  return listsWithRepeats(manifest).map(({ path }) => path);
}

/** The manifest with only the first item of each key. */
export function withoutRepeats(manifest: KubeObject): KubeObject {
  return listsWithRepeats(manifest).reduce((rest, { path, items, keys }) => {
    const firsts = items.filter((_, index) => keys.indexOf(keys[index]) === index);
    return withField(rest, path, firsts);
  }, manifest);
}

/** The result of applying `withoutRepeats(manifest)`, with those lists whole again. */
export function withRepeatsOf(manifest: KubeObject, applied: KubeObject): KubeObject {
  return listsWithRepeats(manifest).reduce((rest, { path, items, keys, list }) => {
    const place = counterpart(manifest, applied, path) ?? path;
    const others = itemsAt(applied, place).filter((item) => !keys.includes(list.keyOf(item)));
    return withField(rest, place, [...items, ...others]);
  }, applied);
}

/** The server reads an empty protocol as TCP, but an apply would key the port by `""`. */
export function withoutEmptyProtocols(manifest: KubeObject): KubeObject {
  const holders = groupKind(manifest) === "Service" ? [["spec"]] : containerPaths(manifest);
  return holders
    .flatMap((path) => matchFields(manifest, [...path, "ports", EACH, "protocol"]))
    .filter((path) => fieldAt(manifest, path) === "")
    .reduce((rest, path) => withField(rest, path, undefined), manifest);
}

function listsWithRepeats(
  manifest: KubeObject,
): { path: FieldPath; items: Item[]; keys: unknown[]; list: KeyedList }[] {
  return keyedLists(manifest).flatMap(([path, list]) => {
    const items = itemsAt(manifest, path);
    const keys = items.map(list.keyOf);
    return new Set(keys).size < keys.length ? { path, items, keys, list } : [];
  });
}

function itemsAt(object: KubeObject, path: FieldPath): Item[] {
  const items = fieldAt(object, path);
  return Array.isArray(items) && items.every(isRecord) ? items : [];
}

const EACH = { where: [] };

function containerPaths(manifest: KubeObject): FieldPath[] {
  const pod = podSpecPath(manifest);
  if (!pod) return [];
  return ["containers", "initContainers"].flatMap((list) =>
    matchFields(manifest, [...pod, list, EACH]),
  );
}

function keyedLists(manifest: KubeObject): [FieldPath, KeyedList][] {
  if (groupKind(manifest) === "ServiceAccount") return [[["secrets"], BY_NAME]];
  const pod = podSpecPath(manifest);
  if (!pod) return [];
  return [
    [[...pod, "imagePullSecrets"], BY_NAME],
    [[...pod, "hostAliases"], HOST_ALIASES],
    ...containerPaths(manifest).flatMap((container): [FieldPath, KeyedList][] => [
      [[...container, "env"], ENV],
      [[...container, "ports"], PORTS],
    ]),
  ];
}
