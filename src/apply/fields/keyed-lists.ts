import { isDeepStrictEqual } from "node:util";
import { isRecord, type KubeObject } from "../../core/object.js";
import { fieldAt, type FieldPath, matchFields } from "../../manifest/field-path.js";
import { groupKind } from "../../manifest/ref.js";
import { withField } from "../../manifest/with-field.js";
import { podSpecPath } from "./pod-spec.js";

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

/** The kubelet lets the last win, but `$(NAME)` reads the value that stands before it. */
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

/** A manifest that server-side apply takes, unless it has `ambiguous` items. */
export interface Keyed {
  readonly manifest: KubeObject;
  /** Items that repeat the key of an earlier one, and mean something beside it. */
  readonly ambiguous: readonly FieldPath[];
}

/** Gives each list item one plain key, as server-side apply demands and client-side does not. */
export function withUniqueKeys(given: KubeObject): Keyed {
  let manifest = given;
  const ambiguous: FieldPath[] = [];
  for (const path of protocolPaths(given)) {
    if (fieldAt(manifest, path) === "") manifest = withField(manifest, path, undefined);
  }
  for (const [path, list] of keyedLists(given)) {
    const items = fieldAt(manifest, path);
    if (!Array.isArray(items) || !items.every(isRecord)) continue;
    const joined = joinRepeats(items, list);
    if (typeof joined === "number") ambiguous.push([...path, joined]);
    else manifest = withField(manifest, path, joined);
  }
  const { finalizers } = manifest.metadata;
  if (Array.isArray(finalizers) && new Set(finalizers).size < finalizers.length) {
    manifest = withField(manifest, ["metadata", "finalizers"], [...new Set(finalizers)]);
  }
  return { manifest, ambiguous };
}

/** Whether helm can apply the manifest only client-side. */
export function repeatsListKey(manifest: KubeObject): boolean {
  return withUniqueKeys(manifest).manifest !== manifest;
}

/** The list without repeats, or the index of an item that cannot be joined. */
function joinRepeats(given: Item[], { keyOf, join }: KeyedList): Item[] | number {
  let items = given;
  for (let second = 1; second < items.length; second++) {
    const key = keyOf(items[second] ?? {});
    const first = items.findIndex((item) => keyOf(item) === key);
    if (first === second) continue;
    const joined = join(items, first, second);
    if (!joined) return second + given.length - items.length;
    items = joined;
    second--;
  }
  return items;
}

const EACH = { where: [] };

function containerPaths(manifest: KubeObject): FieldPath[] {
  const pod = podSpecPath(manifest);
  if (!pod) return [];
  return ["containers", "initContainers"].flatMap((list) =>
    matchFields(manifest, [...pod, list, EACH]),
  );
}

/** The server reads an empty protocol as TCP, but would key the port by `""`. */
function protocolPaths(manifest: KubeObject): FieldPath[] {
  const holders = groupKind(manifest) === "Service" ? [["spec"]] : containerPaths(manifest);
  return holders.flatMap((path) => matchFields(manifest, [...path, "ports", EACH, "protocol"]));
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
