// A YAML or JSON document inside a string, as a tree that keeps the styles and comments that
// kustomize keeps when it writes the document back.
import {
  COLLECTION_STYLE,
  type Event,
  EVENT_ID,
  getScalarValue,
  SCALAR_STYLE,
} from "js-yaml/browser";
import { parseSyntax, parseYaml } from "../../../manifest/internal.js";

export type Style = "plain" | "single" | "double" | "literal" | "folded" | "flow";

export interface YamlNode {
  kind: "scalar" | "alias" | "map" | "list";
  /** A scalar's text, or the anchor that an alias names. */
  text: string;
  style: Style;
  /** A list's items, or a map's keys and values by turns. */
  children: YamlNode[];
  /** The text that gave a plain scalar its type, which outlasts a change of `text`. */
  typedBy?: string;
  anchor?: string;
  tag?: string;
  /** Comment lines before a key or an item. An empty one is a blank line. */
  above?: string[];
  /** The comment at the end of the line. */
  beside?: string;
  /** Comment lines after the whole entry. */
  below?: string[];
}

const STYLES: Readonly<Record<number, Style>> = {
  [SCALAR_STYLE.PLAIN]: "plain",
  [SCALAR_STYLE.SINGLE_QUOTED]: "single",
  [SCALAR_STYLE.DOUBLE_QUOTED]: "double",
  [SCALAR_STYLE.LITERAL_BLOCK]: "literal",
  [SCALAR_STYLE.FOLDED_BLOCK]: "folded",
};

/** The first document of the text. Throws a `YamlError` if it is not YAML. */
export function readTree(source: string): YamlNode | undefined {
  parseYaml(source, { dialect: "kustomize" });
  const { text, events } = parseSyntax(source.replaceAll("\r\n", "\n"));
  const comments = new CommentPlacer(text);
  const open: YamlNode[] = [];
  let root: YamlNode | undefined;
  for (const event of events.slice(1)) {
    if (event.type === EVENT_ID.DOCUMENT) break;
    if (event.type === EVENT_ID.POP) {
      open.pop();
      continue;
    }
    const node = nodeOf(event, text);
    open.at(-1)?.children.push(node);
    root ??= node;
    comments.meet(node, event, open);
    if (node.kind === "map" || node.kind === "list") open.push(node);
  }
  if (root) comments.finish(root);
  return root;
}

type NodeEvent = Extract<Event, { anchorStart: number }>;

function nodeOf(event: NodeEvent, text: string): YamlNode {
  const anchor = event.anchorStart < 0 ? "" : text.slice(event.anchorStart, event.anchorEnd);
  if (event.type === EVENT_ID.ALIAS) {
    return { kind: "alias", text: anchor, style: "plain", children: [] };
  }
  const tag = event.tagStart < 0 ? "" : text.slice(event.tagStart, event.tagEnd);
  if (event.type === EVENT_ID.SCALAR) {
    const value = getScalarValue(text, event);
    const style = STYLES[event.style] ?? "plain";
    return { kind: "scalar", text: value, style, children: [], typedBy: value, anchor, tag };
  }
  const kind = event.type === EVENT_ID.MAPPING ? "map" : "list";
  const style = event.style === COLLECTION_STYLE.FLOW ? "flow" : "plain";
  return { kind, text: "", style, children: [], anchor, tag };
}

/** A key or an item of a block collection, and the column where its line's content starts. */
interface Entry {
  readonly node: YamlNode;
  readonly column: number;
}

/** Hands the comments between two nodes to the node that Go's YAML library would choose. */
class CommentPlacer {
  readonly #text: string;
  /** Where the unread text starts. */
  #offset = 0;
  #last: YamlNode | undefined;
  /** The latest entry of each collection that a following comment could belong to. */
  #entries: Entry[] = [];
  /** An item that is a collection, whose first scalar is still to come. */
  #item: YamlNode | undefined;

  constructor(text: string) {
    this.#text = text;
  }

  meet(node: YamlNode, event: NodeEvent, parents: readonly YamlNode[]): void {
    const parent = parents.at(-1);
    const inFlow = parent?.style === "flow";
    const isEntry = !inFlow && (parent?.kind === "list" || (parent?.children.length ?? 0) % 2 > 0);
    if (node.children.length === 0 && node.style === "plain" && "start" in event) {
      if (isEntry) this.#item ??= node;
      return;
    }
    const [start, end] = extentOf(event, node);
    if (start < 0) return;
    const lineStart = this.#text.lastIndexOf("\n", start - 1) + 1;
    if (inFlow) this.#offset = end;
    else if (node.style === "literal" || node.style === "folded") {
      const header = /(?:^|\s)[|>][\d+-]*[ \t]+(#.*)/.exec(this.#text.slice(this.#offset, start));
      if (header?.[1]) node.beside = header[1];
      this.#last = undefined;
      this.#offset = this.#offset + this.#text.slice(this.#offset, end).trimEnd().length;
    } else {
      const entry = this.#item ?? (isEntry ? node : undefined);
      const column = this.#text.slice(lineStart, start + 1).search(/[^ ]|$/);
      const above = this.#place(lineStart, column, this.#item && node);
      if (above.length > 0) (entry ?? node).above = above;
      if (entry) this.#enter({ node: entry, column });
      if (isEntry && entry !== node) this.#enter({ node, column: start - lineStart });
      this.#last = node;
      this.#offset = end;
    }
    this.#item = undefined;
  }

  finish(root: YamlNode): void {
    const nextDocument = this.#text.slice(this.#offset).search(/\n(?:---|\.\.\.)(?:\s|$)/);
    const end = nextDocument < 0 ? this.#text.length : this.#offset + nextDocument;
    const rest = trimBlanks(this.#place(end, -1));
    if (rest.length > 0) root.below = rest;
  }

  #enter(entry: Entry): void {
    this.#entries = [...this.#entries.filter(({ column }) => column < entry.column), entry];
  }

  /**
   * Reads up to `end`, and gives the comment lines that belong above what starts there. If that is
   * an item, its first key takes the comments that stand apart from both neighbours.
   */
  #place(end: number, nextColumn: number, firstKey?: YamlNode): string[] {
    const lines = this.#text.slice(this.#offset, Math.max(end, this.#offset)).split("\n");
    if (this.#offset > 0) {
      const beside = /\s(#.*)/.exec(lines.shift() ?? "")?.[1];
      if (beside !== undefined && this.#last) this.#last.beside = beside;
    }
    if (nextColumn >= 0) lines.pop();
    else lines.push("");
    const depth = this.#entries.at(-1)?.column ?? Infinity;
    let block: string[] = [];
    let blockColumn = 0;
    let mayBeBelow = depth !== Infinity && nextColumn <= depth;
    let isFirstBlank = depth !== Infinity;
    const closeBelow = (): void => {
      const before = this.#entries.findLast(({ column }) => column <= blockColumn)?.node;
      const owner = firstKey && before?.kind === "map" ? firstKey : before;
      if (owner) owner.below = [...(owner.below ? [...owner.below, ""] : []), ...trimBlanks(block)];
      block = [];
    };
    for (const line of lines) {
      const column = line.search(/\S/);
      if (column < 0) {
        if (mayBeBelow && block.length > 0) closeBelow();
        else if (block.length > 0 && block.at(-1) !== "" && !isFirstBlank) block.push("");
        mayBeBelow = isFirstBlank = false;
      } else if (line[column] === "#") {
        if (block.length > 0 && column < depth && column !== blockColumn) closeBelow();
        if (block.length === 0) blockColumn = column;
        block.push(line.slice(column));
      }
    }
    const isDedented = nextColumn >= 0 && nextColumn < depth && nextColumn !== blockColumn;
    if (block.length > 0 && isDedented && depth !== Infinity) closeBelow();
    return block;
  }
}

/** Where a node's own text lies. Of a flow collection, that is the opening bracket. */
function extentOf(event: NodeEvent, { style }: YamlNode): [number, number] {
  if (event.type === EVENT_ID.ALIAS) return [event.anchorStart - 1, event.anchorEnd];
  if (event.type !== EVENT_ID.SCALAR) return [event.start, event.start + 1];
  const quote = style === "single" || style === "double" ? 1 : 0;
  return [event.valueStart - quote, event.valueEnd + quote];
}

function trimBlanks(lines: readonly string[]): string[] {
  return lines.slice(0, lines.findLastIndex((line) => line !== "") + 1);
}
