import { isRecord } from "../../core/internal.js";
import { compilePattern } from "../../patch/internal.js";
import type { Resource } from "../resource.js";
import { type FieldSpec, slotsAt, specsByKind } from "./field-spec.js";
import { Index } from "./ids.js";
import { Slot } from "./slot.js";

export interface ImageChange {
  /** A regular expression for the image without its tag and digest. */
  readonly name?: string;
  readonly newName?: string;
  readonly newTag?: string;
  readonly tagSuffix?: string;
  readonly digest?: string;
}

interface Rule extends ImageChange {
  readonly position: number;
  readonly matches: (image: string) => boolean;
}

/** With no operator but the dot, a pattern means the same in JavaScript, and is quick. */
const SIMPLE_NAME = /^[\w./:@-]*$/;
const VERSION = String.raw`(:[\w.{}-]*)?(@sha256:[\w.{}-]*)?$`;

export async function setImages(
  resources: readonly Resource[],
  changes: readonly ImageChange[],
  specs: readonly FieldSpec[],
): Promise<void> {
  if (changes.length === 0) return;
  const rules = new Rules();
  for (const change of changes) await rules.add(change);
  const specsOf = specsByKind(specs);
  for (const resource of resources) {
    if (resource.object.kind === "CustomResourceDefinition") continue;
    const root = Slot.of(resource);
    const inSpecs = specsOf(resource.object).flatMap((spec) => slotsAt(root, spec));
    // A field that is found both ways is changed twice, which shows in `tagSuffix`.
    const fields = new Map<string, Slot[]>();
    for (const slot of [...containerImages(root), ...inSpecs]) {
      const key = slot.expect("scalar").path.join("\n");
      fields.set(key, [...(fields.get(key) ?? []), slot]);
    }
    for (const visits of fields.values()) applyRules(rules, visits);
  }
}

function applyRules(rules: Rules, visits: readonly Slot[]): void {
  const [field] = visits;
  if (!field) return;
  for (let rule = rules.next(field.text); rule; rule = rules.next(field.text, rule)) {
    for (const slot of visits) if (rule.matches(slot.text)) slot.setText(changed(slot.text, rule));
  }
}

/** The images in each `containers` or `initContainers` list, at any depth of any kind. */
function containerImages(slot: Slot): Slot[] {
  const { value } = slot;
  if (!hasContainers(value)) return [];
  if (Array.isArray(value)) return slot.items().flatMap(containerImages);
  const own = CONTAINER_LISTS.map((key) => slot.field(key))
    .flatMap((list) => (list?.shape === "list" ? list.items() : []))
    .flatMap((container) => container.field("image") ?? []);
  return [...slot.fields().flatMap(containerImages), ...own];
}

const CONTAINER_LISTS = ["containers", "initContainers"];

function hasContainers(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(hasContainers);
  if (!isRecord(value)) return false;
  return CONTAINER_LISTS.some((key) => key in value) || Object.values(value).some(hasContainers);
}

/** Finds the rules for an image without trying each: a simple name must end as the image's does. */
class Rules {
  readonly #byEnding = new Index<Rule>();
  readonly #endingLengths = new Set<number>();
  #count = 0;

  async add(change: ImageChange): Promise<void> {
    const { name = "" } = change;
    const pattern = `^${name}${VERSION}`;
    const simple = SIMPLE_NAME.test(name) ? new RegExp(pattern) : undefined;
    const matches = simple
      ? (image: string) => simple.test(image)
      : await compilePattern(pattern, { anchored: false });
    const ending = simple ? name.slice(name.lastIndexOf(".") + 1) : "";
    this.#byEnding.add(ending, { ...change, matches, position: this.#count++ });
    this.#endingLengths.add(ending.length);
  }

  /** The first rule after `last` that matches. */
  next(image: string, last?: Rule): Rule | undefined {
    const ends = [...image.matchAll(/[:@]|$/g)].slice(-4).map(({ index }) => index);
    return ends
      .flatMap((end) => [...this.#endingLengths].map((length) => image.slice(end - length, end)))
      .flatMap((ending) => [...this.#byEnding.get(ending)])
      .filter((rule) => rule.position > (last?.position ?? -1) && rule.matches(image))
      .sort((a, b) => a.position - b.position)[0];
  }
}

function changed(image: string, { newName, newTag, tagSuffix, digest }: ImageChange): string {
  // A colon before the first slash is that of a port.
  const afterHost = Math.max(image.indexOf("/"), 0);
  const [, path = "", oldTag = "", oldDigest = ""] =
    /^([^:@]*)(?::([^@]*))?(?:@(.*))?$/s.exec(image.slice(afterHost)) ?? [];
  const [tag, hash] =
    newTag || digest ? [newTag, digest] : tagSuffix ? [oldTag + tagSuffix] : [oldTag, oldDigest];
  const name = newName || image.slice(0, afterHost) + path;
  return `${name}${tag ? `:${tag}` : ""}${hash ? `@${hash}` : ""}`;
}
