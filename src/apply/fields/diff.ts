import { isDeepStrictEqual } from "node:util";
import { isRecord, type Json, type KubeObject } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  leafTexts,
  matchFields,
  redactor,
  secretFields,
  secretValues,
  withFields,
} from "../../manifest/internal.js";

/** Where two values differ: key by key in maps, and item by item in lists of equal length. */
export function differingPaths(a: unknown, b: unknown, path: FieldPath = []): FieldPath[] {
  if (isDeepStrictEqual(a, b)) return [];
  const steps = stepsInto(a, b);
  if (steps.length === 0) return [path];
  return steps.flatMap((at) => differingPaths(fieldAt(a, [at]), fieldAt(b, [at]), [...path, at]));
}

function stepsInto(a: unknown = {}, b: unknown = {}): (string | number)[] {
  if (isRecord(a) && isRecord(b)) return Object.keys({ ...a, ...b }).sort();
  return Array.isArray(a) && Array.isArray(b) && a.length === b.length ? [...a.keys()] : [];
}

/** Shorter values, such as a port or "true", turn up in annotations by chance. */
const SHORTEST_RECOGNISED_COPY = 4;

/** A Secret's values, and those in the fields that `patterns` marks as sensitive. */
export function sensitiveValues(object: KubeObject, patterns: readonly FieldPattern[]): string[] {
  const marked = markedPaths(object, patterns).flatMap((path) => leafTexts(fieldAt(object, path)));
  return [...secretValues(object), ...marked];
}

function markedPaths(object: KubeObject, patterns: readonly FieldPattern[]): FieldPath[] {
  return patterns.flatMap((pattern) => matchFields(object, pattern));
}

/** Both forms of an object as JSON that hides secret values, but shows which of them changed. */
export function maskPair(
  before: KubeObject | undefined,
  after: KubeObject,
  patterns: readonly FieldPattern[],
): { before: Json | undefined; after: Json } {
  const paths = sensitivePaths(before ? [before, after] : [after], patterns);
  const masked = (object: KubeObject, other: KubeObject | undefined, side: string): Json =>
    toJson(
      withFields(
        object,
        paths.map((path) => [path, mask(fieldAt(object, path), fieldAt(other, path), side)]),
      ),
    );
  return {
    before: before && masked(before, after, "before"),
    after: masked(after, before, "after"),
  };
}

function sensitivePaths(forms: KubeObject[], patterns: readonly FieldPattern[]): FieldPath[] {
  const paths = forms.flatMap((form) => [...markedPaths(form, patterns), ...secretFields(form)]);
  const annotations = forms.flatMap((form) => Object.entries(form.metadata.annotations ?? {}));
  if (paths.length === 0 || annotations.length === 0) return paths;
  const values = forms
    .flatMap((form) => sensitiveValues(form, patterns))
    .filter((value) => value.length >= SHORTEST_RECOGNISED_COPY);
  const redact = redactor(values);
  // kubectl and kapp store whole manifests, with values that may be older than any we know.
  const mayHoldCopy = (text: string): boolean => /^\s*\{/.test(text) || redact(text) !== text;
  const copies = annotations
    .filter(([, text]) => mayHoldCopy(text))
    .map(([key]) => ["metadata", "annotations", key]);
  return [...paths, ...copies];
}

function mask(value: unknown, other: unknown, side: string): unknown {
  if (value === undefined) return undefined;
  if (Array.isArray(value)) return value.map((item, i) => mask(item, fieldAt(other, [i]), side));
  if (isRecord(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, child]) => [key, mask(child, fieldAt(other, [key]), side)]),
    );
  }
  return other === undefined || other === value ? "***" : `*** (${side})`;
}

function toJson(object: KubeObject): Json {
  const text = JSON.stringify(object, (_, value: unknown) =>
    typeof value === "bigint" ? String(value) : value,
  );
  return JSON.parse(text) as Json;
}
