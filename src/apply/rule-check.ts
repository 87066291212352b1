import {
  didYouMean,
  isRecord,
  type KubeObject,
  KubewrightError,
  nearSpellings,
  printable,
} from "../core/internal.js";
import {
  fieldAt,
  type FieldPattern,
  foldStringData,
  isSecret,
  matchFields,
  parseFieldPattern,
} from "../manifest/internal.js";
import type { FieldRule } from "./options.js";
import type { Run } from "./run.js";

/** Shorter words, such as Pod and Job, are too often one letter apart. */
const SHORTEST_MISSPELT = 4;

/**
 * Refuses a rule that is misspelt, since the field that it was to
 * protect would be printed or overwritten. One list of rules may serve many calls, so a rule that
 * matches nothing gets a warning.
 */
export function checkRules({ cluster, settings }: Run, objects: readonly KubeObject[]): void {
  for (const [option, rules] of Object.entries(settings.fieldRules)) {
    rules.forEach((rule, index) => {
      const name = `${option}[${index}]`;
      const unmatched = checkFieldRule(name, rule, objects);
      // A field that is left to others need not be in the manifest.
      if (!unmatched || (unmatched.path !== undefined && option === "ignoreFields")) return;
      const subject =
        unmatched.path === undefined ? "no object" : `no field with ${printable(unmatched.path)}`;
      cluster.emit({ type: "warning", message: `The rule ${name} matches ${subject}.` });
    });
  }
  for (const [index, { kind }] of settings.readinessRules.entries()) {
    refuseMisspelt(`readinessRules[${index}]`, kind, kindsOf(objects));
  }
}

/** Gives `{ path }` if that path matches no field, and `{}` if the rule matches no object. */
function checkFieldRule(
  option: string,
  rule: FieldRule,
  objects: readonly KubeObject[],
): { path?: string } | undefined {
  const scope: Exclude<FieldRule, string> = typeof rule === "string" ? { paths: [rule] } : rule;
  const { kind, name, namespace, paths } = scope;
  refuseMisspelt(option, kind, kindsOf(objects));
  const ofKind = objects.filter((object) => kind === undefined || object.kind === kind);
  const names = ofKind.map(({ metadata }) => metadata.name);
  refuseMisspelt(option, name, names);
  const chosen = ofKind
    .filter(({ metadata }) => name === undefined || metadata.name === name)
    .filter(({ metadata }) => !namespace || !metadata.namespace || metadata.namespace === namespace)
    .flatMap((object) => (isSecret(object) ? withBothSpellings(object) : object));
  if (chosen.length === 0) return {};

  const unmatched = paths.filter((path) => !reaches(chosen, parseFieldPattern(path)));
  for (const path of unmatched) {
    const pattern = parseFieldPattern(path);
    const missing = pattern.findIndex((_, index) => !reaches(chosen, pattern.slice(0, index + 1)));
    const step = pattern[missing];
    if (typeof step === "string")
      refuseMisspelt(option, step, keysAt(chosen, pattern.slice(0, missing)));
  }
  return unmatched.length > 0 ? { path: unmatched[0] } : undefined;
}

/** A rule reaches a Secret's keys through `data` and `stringData` alike. */
function withBothSpellings(secret: KubeObject): KubeObject {
  const folded = foldStringData(secret);
  return { ...folded, stringData: folded.data };
}

function kindsOf(objects: readonly KubeObject[]): string[] {
  return objects.map(({ kind }) => kind);
}

function reaches(objects: readonly KubeObject[], pattern: FieldPattern): boolean {
  return objects.some((object) => matchFields(object, pattern).length > 0);
}

function keysAt(objects: readonly KubeObject[], pattern: FieldPattern): string[] {
  return objects
    .flatMap((object) => matchFields(object, pattern).map((path) => fieldAt(object, path)))
    .flatMap((value) => (isRecord(value) ? Object.keys(value) : []));
}

function refuseMisspelt(option: string, word: string | undefined, present: string[]): void {
  if (!word || word.length < SHORTEST_MISSPELT || present.includes(word)) return;
  const meant = nearSpellings(word, present).find((other) => !areSiblings(word, other));
  if (meant === undefined) return;
  throw new KubewrightError(
    "INVALID_OPTION",
    `The rule ${option} names ${printable(word)}, which the objects do not have, so it would ` +
      `have no effect. ${didYouMean(printable(meant))} If not, leave the rule out of this call.`,
  );
}

/** Such as `db-1` and `db-2`, or `HTTPRoute` and `TCPRoute`: alike, but not a typo. */
function areSiblings(a: string, b: string): boolean {
  const stem = (word: string): string => word.replace(/\d+|[-_.][a-z]$|^[A-Z]+(?=[A-Z][a-z])/g, "");
  return stem(a) === stem(b) && a.toLowerCase() !== b.toLowerCase();
}
