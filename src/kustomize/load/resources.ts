import { isRecord, isSliceOver, type KubeObject } from "../../core/internal.js";
import {
  ENCRYPTED,
  fieldAt,
  type FieldPath,
  isEncrypted,
  lineFinder,
  type Origin,
  setOrigin,
  setStyles,
  spellingOf,
  type YamlDocument,
} from "../../manifest/internal.js";
import type { Build } from "../build.js";
import { KEY_NOT_TEXT, newResource, type Resource, withApiVersion } from "../resource.js";
import { documentsOf, type Text, textError } from "./documents.js";

/** A document, or an item of a list. */
interface Node {
  readonly value: unknown;
  readonly locate: Origin["locate"];
  readonly document: YamlDocument;
}

const CROWDED_MARKER = /\n---[ \t]*[^#\s].*\r?\n/;

/** The objects of a stream. The items of its lists come after its other objects. */
export async function readResources(text: Text, build: Build): Promise<Resource[]> {
  const crowded = CROWDED_MARKER.exec(text.text);
  if (crowded) {
    const line = lineFinder(text.text, 1)(crowded.index + 1);
    throw textError(text.locate(line), 'only a comment may follow "---" on its line.');
  }
  const queue: Node[] = [];
  for (const document of documentsOf(text, build, { dialect: "kustomize" })) {
    const locate: Node["locate"] = (path) => text.locate(document.lineOf(path));
    if (document.value !== null) queue.push({ value: document.value, locate, document });
    if (isSliceOver()) await build.pause();
  }
  const mayBeEncrypted = text.text.includes("ENC[");
  const [first] = queue;
  const isOneList = queue.length === 1 && /^(?:Resource)?List$/.test(kindOf(first?.value));
  const resources: Resource[] = [];
  for (const node of queue) {
    if (isSliceOver()) await build.pause();
    const { value, locate } = node;
    if (value === null || (isRecord(value) && Object.keys(value).length === 0)) continue;
    checkNamed(value, locate);
    if (value.kind.endsWith("List") && "items" in value) {
      for (const item of itemsOf(node, value.items)) {
        // Kustomize sends the items through JSON, unless their list is all that the file holds.
        if (!isOneList || node !== first) forgetSpelling(item.value);
        queue.push(item);
      }
    } else if (mayBeEncrypted && value.kind !== "SopsSecret" && isEncrypted(value)) {
      throw textError(locate([]), `the object ${ENCRYPTED}.`);
    } else {
      resources.push(toResource(value, node));
    }
  }
  return resources;
}

function kindOf(value: unknown): string {
  const kind = fieldAt(value, ["kind"]);
  return typeof kind === "string" ? kind : "";
}

function checkNamed(value: unknown, locate: Origin["locate"]): asserts value is KubeObject {
  const refuse = (path: FieldPath, message: string): never => {
    throw textError(locate(path), message);
  };
  if (!isRecord(value)) refuse([], 'a resource must be a map. Separate objects with "---".');
  if (kindOf(value) === "") refuse([], "the object has no kind.");
  const name = fieldAt(value, ["metadata", "name"]) ?? "";
  if (name === "" && !kindOf(value).endsWith("List")) {
    refuse(["metadata"], "the object has no metadata.name.");
  }
  for (const path of [["apiVersion"], ["metadata", "name"], ["metadata", "namespace"]]) {
    if (typeof (fieldAt(value, path) ?? "") === "object") {
      refuse(path, `${path.join(".")} must be a string.`);
    }
  }
  for (const path of [["metadata"], ["metadata", "annotations"]]) {
    const map = fieldAt(value, path) ?? {};
    const isEmptyList = Array.isArray(map) && map.length === 0;
    if (!isRecord(map) && !isEmptyList) refuse(path, `${path.join(".")} must be a map.`);
  }
}

function itemsOf({ locate, document }: Node, items: unknown): Node[] {
  if (items === null || items === undefined) return [];
  if (!Array.isArray(items)) throw textError(locate(["items"]), "items must be a list.");
  return items.map((value: unknown, index) => ({
    value,
    locate: (path) => locate(["items", index, ...path]),
    document,
  }));
}

/** Leaves a value as decoding it would: every string is quoted, and every key has a value. */
export function forgetSpelling<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  const holder = value as Record<string | number, unknown>;
  const quoted = new Map<string | number, "quoted">();
  for (const [key, field] of Array.isArray(value) ? value.entries() : Object.entries(holder)) {
    if (field === undefined) holder[key] = null;
    if (typeof field === "string") {
      // A folded block is not printed on this way, so it keeps its text.
      if (field.includes("\n")) holder[key] = spellingOf(holder, key);
      quoted.set(key, "quoted");
    }
    forgetSpelling(field);
  }
  setStyles(holder, quoted);
  return value;
}

function toResource(object: KubeObject, { locate, document }: Node): Resource {
  if (!isRecord(object.metadata)) Object.assign(object, { metadata: {} });
  setOrigin(object, { locate, warnings: [] });
  const resource = newResource(withApiVersion(object));
  const add = (map: object, key: string, problem: string): void => {
    const path = pathTo(map, object);
    if (path) resource.badKeys.push({ path: [...path, key], problem });
  };
  for (const { map, key } of document.warnings) {
    if (map !== object.metadata.annotations) add(map, key, "is repeated. Remove one");
  }
  for (const { map, key } of document.keysNotText) {
    if (map !== object) add(map, key, KEY_NOT_TEXT);
  }
  return resource;
}

function pathTo(target: object, value: unknown): FieldPath | undefined {
  if (value === target) return [];
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, field] of Object.entries(value)) {
    const rest = pathTo(target, field);
    if (rest) return [Array.isArray(value) ? Number(key) : key, ...rest];
  }
  return undefined;
}
