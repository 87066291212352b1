import { isRecord, type KubeObject } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  formatFieldPath,
  matchFields,
  parseFieldPattern,
  withField,
} from "../field-path.js";

/**
 * Lists the fields that hold decrypted values. As an annotation it survives any copy of the object,
 * and stays on the live object, whose values a later call has no other way to recognise.
 */
const ANNOTATION: FieldPath = ["metadata", "annotations", "kubewright.dev/decrypted"];
/** Past this, the annotation names the fields' ancestors. */
const LONGEST_ANNOTATION = 4096;

/** The fields of the object that hold decrypted values. */
export function decryptedFields(object: KubeObject): FieldPath[] {
  const text = fieldAt(object, ANNOTATION);
  if (typeof text !== "string") return [];
  const patterns = readPatterns(text);
  if (patterns) return patterns.flatMap((pattern) => matchFields(object, pattern));
  // Whoever damaged the annotation has not made the values public.
  const content = Object.keys(object).filter((key) => !/^(apiVersion|kind|metadata)$/.test(key));
  return content.map((key) => [key]);
}

function readPatterns(text: string): FieldPattern[] | undefined {
  try {
    return (JSON.parse(text) as string[]).map(parseFieldPattern);
  } catch {
    return undefined;
  }
}

/** A copy of the object that also names these fields as decrypted, or itself if it needs none. */
export function withDecryptedFields(object: KubeObject, paths: readonly FieldPath[]): KubeObject {
  const added = paths.filter((path) => path.at(-1) !== ANNOTATION.at(-1));
  // Annotations of a wrong type are left for the checks to refuse.
  if (added.length === 0 || !isRecord(fieldAt(object, ANNOTATION.slice(0, -1)) ?? {}))
    return object;
  return withField(object, ANNOTATION, formatPatterns([...decryptedFields(object), ...added]));
}

function formatPatterns(paths: readonly FieldPath[]): string {
  const longest = paths.reduce((most, path) => Math.max(most, path.length), 1);
  for (let depth = longest; ; depth--) {
    const patterns = paths.map((path) =>
      formatPattern(path.slice(0, path[0] === "metadata" ? Math.max(2, depth) : depth)),
    );
    const text = JSON.stringify([...new Set(patterns)].sort());
    if (text.length <= LONGEST_ANNOTATION || depth === 1) return text;
  }
}

/** Any item of a list stands for all, since patches and other writers move items. */
function formatPattern(path: FieldPath): string {
  const steps = path.map((step) => (typeof step === "number" ? "[*]" : formatFieldPath([step])));
  return steps.map((step, at) => (at === 0 || step.startsWith("[") ? step : `.${step}`)).join("");
}
