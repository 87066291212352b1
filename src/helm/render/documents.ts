import { KubewrightError } from "../../core/error.js";
import { isRecord, type KubeObject } from "../../core/object.js";
import { printable } from "../../core/text.js";
import { toObjects } from "../../manifest/input.js";
import { lineFinder } from "../../manifest/yaml/lines.js";
import { formatSource, setOrigin } from "../../manifest/source.js";
import { parseDocuments, YamlError } from "../../manifest/yaml.js";

/** One piece of a template's output, as Helm cuts and records it. */
export interface RenderedDocument {
  readonly path: string;
  readonly text: string;
  /** The top-level map, which decides the order and makes a hook. Absent for only comments. */
  readonly head: Record<string, unknown> | undefined;
  /** With lists flattened. */
  readonly objects: readonly KubeObject[];
}

const SEPARATOR = /(?<=^|\n)---[\t\n\f\r ]*/g;

export function splitDocuments(
  path: string,
  output: string,
  onWarning: (message: string) => void,
): RenderedDocument[] {
  const lineAt = lineFinder(output, 1);
  return cut(output).map(({ text, offset }) => {
    const heads = readMaps(`${text}\n`, `${path} (rendered)`, lineAt(offset), onWarning);
    return { path, text, head: heads[0], objects: heads.flatMap(objectsIn) };
  });
}

/** The objects in a file of `crds/`. */
export function readObjects(
  path: string,
  text: string,
  onWarning: (message: string) => void,
): KubeObject[] {
  return readMaps(text.endsWith("\n") ? text : `${text}\n`, path, 1, onWarning).flatMap(objectsIn);
}

/** Helm cuts at any line that starts with `---`. Only the last piece keeps its trailing space. */
function cut(output: string): { text: string; offset: number }[] {
  const pieces: { text: string; offset: number }[] = [];
  const add = (start: number, piece: string): void => {
    const text = piece.trimStart();
    if (text !== "") pieces.push({ text, offset: start + piece.length - text.length });
  };
  const body = output.trimStart();
  const lead = output.length - body.length;
  let start = 0;
  for (const { 0: separator, index } of body.matchAll(SEPARATOR)) {
    // A separator takes the line break after it, and so hides one that follows directly.
    if (index === start && index > 0) continue;
    add(lead + start, body.slice(start, index).trimEnd());
    start = index + separator.length;
  }
  add(lead + start, body.slice(start));
  return pieces;
}

function readMaps(
  text: string,
  file: string,
  firstLine: number,
  onWarning: (message: string) => void,
): Record<string, unknown>[] {
  const at = (line: number): { file: string; line: number } => ({
    file,
    line: firstLine + line - 1,
  });
  const failure = (line: number, problem: string): KubewrightError =>
    new KubewrightError(
      "RENDER_FAILED",
      `${formatSource(at(line))}: ${printable(problem)}. Check that file and the values it uses.`,
      { source: at(line) },
    );
  return parseDocuments(text).flatMap((document) => {
    if (document instanceof YamlError) {
      throw failure(document.line, `this is not valid YAML: ${document.message}`);
    }
    const { value } = document;
    if (value === null) return [];
    if (!isRecord(value)) throw failure(document.lineOf([]), "a document must be a map");
    for (const { line, message } of document.warnings) {
      onWarning(`${formatSource(at(line))}: ${message}`);
    }
    setOrigin(value, { locate: (path) => at(document.lineOf(path)), warnings: [] });
    return [value];
  });
}

/** Like `helm template`, this lets through what the applier will refuse, such as a missing name. */
function objectsIn(map: Record<string, unknown>): KubeObject[] {
  const object = map as KubeObject;
  const isList = typeof map.kind === "string" && map.kind.endsWith("List") && "items" in map;
  return isList ? toObjects(object) : [object];
}
