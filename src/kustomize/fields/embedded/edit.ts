// A replacement's path may go on into a string that holds JSON or YAML: `data.config\.json.log.level`.
import { isRecord, KubewrightError } from "../../../core/internal.js";
import { parseYaml, spellingOf, wasQuoted, YamlError } from "../../../manifest/internal.js";
import { goJson } from "../../go-json.js";
import { type Field, lookup, lookupAll, type PatternStep, type Shape } from "../lookup.js";
import type { Copied, Slot } from "../slot.js";
import { readTree, type YamlNode } from "./read.js";
import { typeOf, writeTree } from "./write.js";

/** Whether the path led into a document, and the value was put there. */
export function setEmbedded(
  root: Slot,
  steps: readonly PatternStep[],
  copied: Copied,
  { create, beforeCopy }: { create: Shape | undefined; beforeCopy: () => void },
): boolean {
  const host = findHost(root, steps);
  if (!host) return false;
  const { slot, inner } = host;
  const { text } = slot;
  try {
    const tree = readTree(text);
    const fields = tree ? lookupAll(new NodeField(tree, slot), inner, create) : [];
    if (!tree || fields.length === 0) {
      throw slot.error("holds a document that lacks the field. To add it, set options.create");
    }
    for (const field of fields) {
      beforeCopy();
      field.copy(copied);
    }
    const yaml = writeTree(tree);
    slot.retext(/^\s*[[{]/.test(text) ? asJson(yaml, text) : yaml);
    return true;
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    return false;
  }
}

/** The scalar at which the path leaves the object. Only exact steps lead to one. */
function findHost(
  root: Slot,
  steps: readonly PatternStep[],
): { slot: Slot; inner: readonly PatternStep[] } | undefined {
  let slot: Slot | undefined = root;
  try {
    for (const [index, { text }] of steps.slice(0, -1).entries()) {
      slot = text === "*" ? undefined : lookup(slot, [text]);
      if (!slot) break;
      if (slot.shape === "scalar") return { slot, inner: steps.slice(index + 1) };
    }
  } catch (error) {
    // The ordinary walk meets the same field, and reports it.
    if (!(error instanceof KubewrightError)) throw error;
  }
  return undefined;
}

function asJson(yaml: string, original: string): string {
  const [value] = parseYaml(yaml, { dialect: "kustomize" });
  return goJson(value, original.includes("\n") && original.includes("  ") ? "  " : "");
}

class NodeField implements Field<NodeField> {
  readonly #node: YamlNode;
  readonly #host: Slot;

  constructor(node: YamlNode, host: Slot) {
    this.#node = node;
    this.#host = host;
  }

  get shape(): Shape {
    const { kind, typedBy } = this.#node;
    if (kind === "map" || kind === "list") return kind;
    return typedBy !== undefined && typeOf(this.#node) === "!!null" ? "null" : "scalar";
  }

  get text(): string {
    return this.#node.text;
  }

  get written(): string {
    return writeTree({ ...this.#node, below: undefined });
  }

  field(key: string): NodeField | undefined {
    const children = this.#children("map");
    const at = children.findIndex((child, index) => index % 2 === 0 && child.text === key);
    const value = at < 0 ? undefined : children[at + 1];
    return value && new NodeField(value, this.#host);
  }

  items(): NodeField[] {
    return this.#children("list").map((item) => new NodeField(item, this.#host));
  }

  add(key: string, shape: Shape): NodeField {
    const value = blank(shape);
    this.#children("map").push({ ...blank("scalar"), text: key }, value);
    return new NodeField(value, this.#host);
  }

  append(shape: Shape): NodeField {
    const item = blank(shape);
    this.#children("list").push(item);
    return new NodeField(item, this.#host);
  }

  opened(): NodeField {
    const tree = readTree(this.text);
    if (!tree) throw this.error("is empty");
    return new NodeField(tree, this.#host);
  }

  setText(text: string): void {
    this.#node.text = text;
  }

  /** A scalar takes the text alone. Anything else is replaced whole. */
  copy({ shape, text, value, isQuoted }: Copied): void {
    if (this.#node.kind === "scalar") {
      this.setText(text);
      return;
    }
    const node = shape === "scalar" ? scalarNode(text, isQuoted) : treeOf(value as object);
    Object.assign(this.#node, { anchor: "", tag: "", beside: undefined }, node);
  }

  error(problem: string): KubewrightError {
    return this.#host.error(`holds a document in which a field on the path ${problem}`);
  }

  #children(shape: Shape): YamlNode[] {
    if (this.shape === "null") return [];
    if (this.shape !== shape) throw this.error(`is not a ${shape}`);
    return this.#node.children;
  }
}

function blank(shape: Shape): YamlNode {
  return { kind: shape === "null" ? "scalar" : shape, text: "", style: "plain", children: [] };
}

function scalarNode(text: string, isQuoted: boolean): YamlNode {
  const quoted = text.includes("\n") ? "literal" : "double";
  return { ...blank("scalar"), text, style: isQuoted ? quoted : "plain" };
}

function treeOf(collection: object): YamlNode {
  const child = (key: string | number, value: unknown): YamlNode =>
    typeof value === "object" && value !== null
      ? treeOf(value)
      : scalarNode(spellingOf(collection, key), wasQuoted(collection, key));
  const children = isRecord(collection)
    ? Object.entries(collection).flatMap(([key, value]) => [
        scalarNode(key, false),
        child(key, value),
      ])
    : (collection as unknown[]).map((item, index) => child(index, item));
  return { ...blank(isRecord(collection) ? "map" : "list"), children };
}
