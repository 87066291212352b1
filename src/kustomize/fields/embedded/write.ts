// Writes a tree as kustomize does: two spaces a level, lists not indented, long lines not folded.
import { tagOfPlain } from "../scalar-types.js";
import type { Style, YamlNode } from "./read.js";

/** Characters that only double quotes can hold. */
const SPECIAL = /[^\t\n\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const NOT_PLAIN = /^(?:[#,[\]{}&*!|>'"%@` ]|[?:-](?:\s|$)|---|\.\.\.)|:(?:\s|$)|\s#| $|[\t\n]/;
const NOT_PLAIN_IN_FLOW = /[,?:[\]{}]/;
const ESCAPES = new Map(
  Object.entries({ 0: 0, a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, e: 27, '"': 34, "\\": 92 })
    .concat(Object.entries({ N: 0x85, L: 0x2028, P: 0x2029 }))
    .map(([letter, code]) => [code, letter]),
);

export function writeTree(root: YamlNode): string {
  const lines = isBlock(root) ? blockLines(root) : inlineLines(root);
  if (root.below) lines.push("", ...root.below);
  return lines.join("\n").trim();
}

function isBlock({ style, children }: YamlNode): boolean {
  return style !== "flow" && children.length > 0;
}

function blockLines({ kind, children }: YamlNode): string[] {
  const lines: string[] = [];
  const step = kind === "map" ? 2 : 1;
  for (let index = 0; index < children.length; index += step) {
    const [first, value] = [children[index], children[index + step - 1]];
    if (!first || !value) break;
    if (children[index - step]?.below && lines.at(-1) !== "") lines.push("");
    const entry = kind === "map" ? pairLines(first, value) : itemLines(value);
    for (const line of [first.above ?? [], entry, first.below ?? []].flat()) lines.push(line);
  }
  return lines;
}

function pairLines(key: YamlNode, value: YamlNode): string[] {
  const name = `${flowText(key, false)}${key.kind === "alias" ? " " : ""}:`;
  if (!isBlock(value)) {
    const [first = "", ...rest] = inlineLines({ ...value, beside: value.beside ?? key.beside });
    return [words(name, first), ...rest];
  }
  const lines = blockLines(value);
  const head = words(name, properties(value), key.beside);
  return [head, ...(value.kind === "list" ? lines : lines.map(indented))];
}

function itemLines(item: YamlNode): string[] {
  if (!isBlock(item)) {
    const [first = "", ...rest] = inlineLines(item);
    return [words("-", first), ...rest];
  }
  const lines = blockLines(item);
  return [words("-", properties(item) || lines.shift()), ...lines.map(indented)];
}

/** A scalar or a flow collection. Lines after the first are indented already. */
function inlineLines(node: YamlNode): string[] {
  const style = node.kind === "scalar" ? styleOf(node, false) : "flow";
  if (style !== "literal" && style !== "folded") {
    const [first = "", ...rest] = words(flowText(node, false), node.beside).split("\n");
    return [first, ...rest.map(indented)];
  }
  const { text } = node;
  const indent = /^[ \n]/.test(text) ? "2" : "";
  const chomping = /(?:^|\n)\n$/.test(text) ? "+" : text.endsWith("\n") ? "" : "-";
  const header = `${style === "literal" ? "|" : ">"}${indent}${chomping}`;
  const body = style === "literal" ? text : unfolded(text);
  const lines = body.replace(/\n$/, "").split("\n").map(indented);
  return [words(properties(node), header, node.beside), ...lines];
}

/** A reader folds a single line break away, so each gets a second one. */
function unfolded(text: string): string {
  return /^\n*[ \t]/.test(text) ? text : text.replace(/^[^ \t\n].*\n/gm, "$&\n");
}

function flowText(node: YamlNode, inFlow: boolean): string {
  if (node.kind === "alias") return `*${node.text}`;
  if (node.kind === "scalar") return words(properties(node), scalarText(node, inFlow));
  const parts = node.children.map((child, index) => {
    const separator = index === 0 ? "" : node.kind === "map" && index % 2 === 1 ? ": " : ", ";
    return separator + flowText(child, true);
  });
  return words(
    properties(node),
    node.kind === "map" ? `{${parts.join("")}}` : `[${parts.join("")}]`,
  );
}

function scalarText(node: YamlNode, inFlow: boolean): string {
  const style = styleOf(node, inFlow);
  if (style === "plain") return node.text;
  if (style === "single") return `'${node.text.replaceAll("'", "''").replace(/\n+/g, "$&\n")}'`;
  return `"${node.text.replace(/[^ !#-[\]-~]/gu, escaped)}"`;
}

function escaped(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const letter = ESCAPES.get(code);
  if (letter !== undefined) return `\\${letter}`;
  if (!SPECIAL.test(character)) return character;
  const [mark, width] = code <= 0xff ? ["x", 2] : code <= 0xffff ? ["u", 4] : ["U", 8];
  return `\\${mark}${code.toString(16).toUpperCase().padStart(width, "0")}`;
}

/** The style that the scalar had, or the nearest one that can hold its text. */
function styleOf(node: YamlNode, inFlow: boolean): Style {
  const { text } = node;
  const style = node.style === "plain" && text.includes("\n") ? "literal" : node.style;
  if (style === "double" || SPECIAL.test(text) || text.includes(" \n")) return "double";
  if (style === "literal" || style === "folded") {
    return inFlow || text === "" || text.endsWith(" ") ? "double" : style;
  }
  if (style === "plain") {
    if (!node.tag && typeOf(node) === "!!str" && tagOfPlain(text) !== "!!str") return "double";
    const isBarred = inFlow && (text === "" || NOT_PLAIN_IN_FLOW.test(text));
    if (!isBarred && !NOT_PLAIN.test(text)) return "plain";
  }
  return /\t|\n /.test(text) ? "double" : "single";
}

/** The tag of a scalar's type. */
export function typeOf({ tag, style, typedBy, text }: YamlNode): string {
  return tag || (style === "plain" ? tagOfPlain(typedBy ?? text) : "!!str");
}

/** The anchor, and the tag if it was written or the text no longer implies it. */
function properties(node: YamlNode): string {
  const type = node.kind === "scalar" ? typeOf(node) : "!!str";
  const isImplied = type === "!!str" || type === tagOfPlain(node.text);
  return words(node.anchor && `&${node.anchor}`, node.tag || (isImplied ? "" : type));
}

function words(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join(" ");
}

function indented(line: string): string {
  return line && `  ${line}`;
}
