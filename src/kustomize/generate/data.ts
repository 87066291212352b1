import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { isEmpty, type KubeObject, printable, type SourceLocation } from "../../core/internal.js";
import {
  formatSource,
  resolveKustomizeScalar,
  setOrigin,
  SHORTEST_RECOGNISED,
} from "../../manifest/internal.js";
import type { Entry } from "../entry.js";
import { fileText } from "../load/documents.js";
import type { GeneratorSettings } from "../load/settings.js";
import type { Item } from "../load/shape.js";
import { readFileOf, type Tree } from "../load/tree.js";
import { KEY_NOT_TEXT, newResource, type Provenance } from "../resource.js";
import type { Scope } from "../steps/step.js";
import { absorb, styleData } from "./absorb.js";

interface Pair {
  readonly key: string;
  readonly value: Buffer;
  readonly entry: Entry;
  readonly isDecrypted?: boolean;
  /** If it is not the entry's. */
  readonly source?: SourceLocation;
}

/** An entry of `configMapGenerator` or `secretGenerator`. */
export async function generateData(
  kind: "ConfigMap" | "Secret",
  settings: GeneratorSettings,
  madeBy: Provenance,
  { tree, build, resources }: Scope,
): Promise<void> {
  const { entry, options } = settings;
  if (settings.name === "") throw entry.error("The generator needs a name.");
  const pairs = await pairsOf(settings, tree);
  // With its lines broken, the base64 of a decrypted value would not be recognised.
  const revealed = [...pairs.values()].filter(
    ({ value, isDecrypted }) => isDecrypted && (kind === "Secret" || !isUtf8(value)),
  );
  const wrapped = revealed.map(({ value }) => toBase64(value));
  build.decrypted.add(wrapped.filter((text) => text.length >= SHORTEST_RECOGNISED));
  const object = objectOf(kind, settings, [...pairs.values()]);
  styleData(object);
  setOrigin(object, {
    locate([field, key]) {
      const pair = field === "metadata" ? undefined : pairs.get(String(key));
      return pair?.source ?? (pair?.entry ?? entry).source;
    },
    warnings: [],
  });
  const badKeys = [...pairs.keys()]
    .filter((key) => resolveKustomizeScalar(key) !== key)
    .map((key) => ({ path: ["data", key], problem: KEY_NOT_TEXT }));
  const needsHash = !options.disableNameSuffixHash;
  const made = { ...newResource(object), madeBy, needsHash, badKeys };
  await entry.run(() => absorb(resources, made, settings.behavior));
}

function objectOf(
  kind: "ConfigMap" | "Secret",
  { name, namespace, type, options }: GeneratorSettings,
  pairs: readonly Pair[],
): KubeObject {
  const { labels, annotations, immutable } = options;
  const mapOf = (some: readonly Pair[], encode: (bytes: Buffer) => string): object =>
    Object.fromEntries(some.map(({ key, value }) => [key, encode(value)]));
  const texts = pairs.filter(({ value }) => isUtf8(value));
  const binaries = pairs.filter(({ value }) => !isUtf8(value));
  return {
    apiVersion: "v1",
    kind,
    metadata: {
      name,
      ...(namespace && { namespace }),
      ...(!isEmpty(labels) && { labels: { ...labels } }),
      ...(!isEmpty(annotations) && { annotations: { ...annotations } }),
    },
    ...(kind === "Secret"
      ? { type: type?.length ? type : "Opaque", data: mapOf(pairs, toBase64) }
      : {
          ...(texts.length > 0 && { data: mapOf(texts, String) }),
          ...(binaries.length > 0 && { binaryData: mapOf(binaries, toBase64) }),
        }),
    ...(immutable && { immutable }),
  };
}

/** Kustomize breaks the lines, and they are part of the hash. */
function toBase64(bytes: Buffer): string {
  const text = bytes.toString("base64");
  return text.length < 70 ? text : text.replace(/.{1,70}/g, "$&\n");
}

async function pairsOf(settings: GeneratorSettings, tree: Tree): Promise<Map<string, Pair>> {
  const pairs = new Map<string, Pair>();
  const add = (pair: Pair): void => {
    if (pairs.has(pair.key)) {
      // What passes for a key in an env file may be a line of a secret.
      const key = pair.source ? `at ${formatSource(pair.source)}` : printable(pair.key);
      throw pair.entry.error(`The key ${key} is given twice. Remove one.`);
    }
    pairs.set(pair.key, pair);
  };
  for (const item of settings.envs) (await envPairs(item, tree)).forEach(add);
  for (const item of settings.literals) add(literalPair(item));
  for (const item of settings.files) add(await filePair(item, tree));
  return pairs;
}

/** Quotes and trailing spaces are part of a value. A bare name takes nothing from the environment. */
async function envPairs(item: Item, tree: Tree): Promise<Pair[]> {
  const { entry } = item;
  const file = await readFileOf(tree, item);
  const { text, locate } = await entry.run(() => fileText(file));
  const { isDecrypted } = file;
  return text.split("\n").flatMap((line, index) => {
    const [key, value = ""] = cutAtEquals(line.replace(/\r$/, "").trimStart());
    if (key === "" || key.startsWith("#")) return [];
    return [{ key, value: Buffer.from(value), entry, isDecrypted, source: locate(index + 1) }];
  });
}

function literalPair({ text, entry }: Item): Pair {
  const [key, value] = cutAtEquals(text);
  if (key === "" || value === undefined) throw entry.error("A literal must be key=value.");
  return { key, value: Buffer.from(value.replace(/^(["'])(.*)\1$/s, "$2")), entry };
}

async function filePair({ text, entry }: Item, tree: Tree): Promise<Pair> {
  const [first, second] = cutAtEquals(text);
  const [key, path] = second === undefined ? [posix.basename(text), text] : [first, second];
  if (key === "" || path === "" || path.includes("=")) {
    throw entry.error('A file must be a path or key=path, with no other "=".');
  }
  const { bytes, isDecrypted } = await readFileOf(tree, { text: path, entry });
  return { key, value: bytes, entry, isDecrypted };
}

function cutAtEquals(text: string): [before: string, after?: string] {
  const at = text.indexOf("=");
  return at === -1 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}
