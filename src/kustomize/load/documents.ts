import { isRecord, KubewrightError, type SourceLocation } from "../../core/internal.js";
import {
  eachDocument,
  formatSource,
  type YamlDocument,
  YamlError,
  type YamlOptions,
} from "../../manifest/internal.js";
import type { Build } from "../build.js";
import { Entry } from "../entry.js";
import { type File, textOf } from "./disk.js";
import type { Item } from "./shape.js";

/** YAML, from a file or from inside a kustomization. */
export interface Text {
  readonly text: string;
  readonly locate: (line: number) => SourceLocation;
}

export function fileText(file: File): Text {
  return { text: textOf(file), locate: (line) => ({ file: file.name, line }) };
}

export function inlineText({ text, entry }: Item): Text {
  return { text, locate: entry.linesOf(text) };
}

/** Some lists hold both paths and YAML. */
export function isInline({ text }: Item): boolean {
  return /\n|^\s*\{/.test(text);
}

/** Parses the documents as they are asked for. */
export function* documentsOf(
  { text, locate }: Text,
  { aliases }: Build,
  options?: YamlOptions,
): Generator<YamlDocument> {
  for (const document of eachDocument(text, { ...options, aliases })) {
    if (document instanceof YamlError) {
      throw textError(locate(document.line), `invalid YAML: ${document.message}.`);
    }
    yield document;
  }
}

/** The content of a file of settings. */
export interface Settings {
  readonly value: unknown;
  readonly entry: Entry;
  readonly hasRepeatedKey: boolean;
}

/** Reads a file of settings as YAML 1.1. Kustomize reads only the first document. */
export function readSettings(text: Text, build: Build): Settings {
  const { warn } = build;
  const [first, ...rest] = documentsOf(text, build);
  for (const { line, message } of first?.warnings ?? []) {
    warn(`${formatSource(text.locate(line))}: ${message}`);
  }
  const unread = rest.find(({ value }) => isRecord(value) || Array.isArray(value));
  if (unread) {
    const source = formatSource(text.locate(unread.lineOf([])));
    warn(`${source}: only the first document of this file is read`);
  }
  return {
    value: first?.value,
    entry: new Entry((path) => text.locate(first?.lineOf(path) ?? 1)),
    hasRepeatedKey: Boolean(first?.warnings.length),
  };
}

export function textError(source: SourceLocation, message: string): KubewrightError {
  const code = message.includes("which is the limit") ? "LIMIT_EXCEEDED" : "INVALID_KUSTOMIZATION";
  return new KubewrightError(code, `${formatSource(source)}: ${message}`, { source });
}
