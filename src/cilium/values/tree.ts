import { asRecord, isRecord } from "../../core/internal.js";
import { fieldAt, withField } from "../../manifest/internal.js";

/** A chart's values as plain data. */
export type Values = Record<string, unknown>;

/** Values by dotted path. */
export type Settings = Readonly<Record<string, unknown>>;

export type ValuePath = readonly string[];

/** A value that is set or replaced as a whole: anything but a map with keys. */
export interface Leaf {
  readonly path: ValuePath;
  readonly value: unknown;
}

export function leavesOf(values: Values, above: ValuePath = []): Leaf[] {
  return Object.entries(values).flatMap(([key, value]) => {
    const path = [...above, key];
    const isBranch = isRecord(value) && Object.keys(value).length > 0;
    return isBranch ? leavesOf(value, path) : [{ path, value }];
  });
}

/** What `before` sets and `after` does not. An empty map sets nothing. */
export function droppedLeaves(before: Values, after: Values): Leaf[] {
  return leavesOf(before).filter(
    ({ path, value }) => !isRecord(value) && fieldAt(after, path) === undefined,
  );
}

/** For the chart's own keys, none of which has a dot. */
export function pathOf(dotted: string): ValuePath {
  return dotted.split(".");
}

export function settingAt(values: Values, dotted: string): unknown {
  return fieldAt(values, pathOf(dotted));
}

/** Undefined for anything but a string with content. */
export function wordAt(values: Values, dotted: string): string | undefined {
  const value = settingAt(values, dotted);
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Empty for anything but a map. */
export function mapAt(values: Values, dotted: string): Values {
  return asRecord(settingAt(values, dotted));
}

/** A copy with these settings. An undefined one is removed. */
export function withSettings(values: Values, settings: Settings): Values {
  return Object.entries(settings).reduce(
    (all, [dotted, value]) => withField(all, pathOf(dotted), value),
    values,
  );
}

/** Whether the paths are the same, or one lies within the other. */
export function overlaps(a: ValuePath, b: ValuePath): boolean {
  return a.every((step, index) => index >= b.length || step === b[index]);
}
