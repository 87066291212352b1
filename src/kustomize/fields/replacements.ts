// `replacements`: copies a field of one object into fields of others.
import { clip, isEmpty, printable } from "../../core/internal.js";
import { formatRef, refOf, styledCopy } from "../../manifest/internal.js";
import { compileLabelSelector, compilePattern, type MergeSchema } from "../../patch/internal.js";
import { buildError, type Resource } from "../resource.js";
import { setEmbedded } from "./embedded/edit.js";
import { type Gvk, selects } from "./field-spec.js";
import { currentId, earlierIds, type Id, type Index, indexByName } from "./ids.js";
import { compileSteps, lookup, lookupAll, type PatternStep, splitDotted } from "./lookup.js";
import { Slot } from "./slot.js";

interface IdSelector extends Gvk {
  readonly name?: string;
  readonly namespace?: string;
}

/** The parts of the id are regular expressions. */
interface Selector extends IdSelector {
  readonly labelSelector?: string;
  readonly annotationSelector?: string;
}

interface FieldOptions {
  readonly delimiter?: string;
  readonly index?: number;
  readonly create?: boolean;
}

interface Source extends IdSelector {
  readonly fieldPath?: string;
  readonly options?: FieldOptions;
}

interface Target {
  readonly select?: Selector;
  readonly reject?: readonly Selector[];
  readonly fieldPaths?: readonly string[];
  readonly options?: FieldOptions;
}

export interface Replacement {
  readonly source?: Source;
  readonly sourceValue?: string;
  readonly targets?: readonly Target[];
}

/** What is copied: a field of the source, or some text. */
export type Copied = Pick<Slot, "shape" | "text" | "value" | "isQuoted" | "tag">;

const DEFAULT_PATH = "metadata.name";
const ID_PARTS = ["group", "version", "kind", "name", "namespace"] as const;
const LONGEST_LIST = 500;

/** Applies replacements to one set of resources, which nothing else may change meanwhile. */
export class Replacer {
  readonly #resources: readonly Resource[];
  readonly #schema: MergeSchema;
  readonly #byName: Index<Resource>;

  constructor(resources: readonly Resource[], schema: MergeSchema) {
    this.#resources = resources;
    this.#schema = schema;
    this.#byName = indexByName(resources);
  }

  async apply({ source, sourceValue, targets }: Replacement): Promise<void> {
    if (!source === (sourceValue === undefined) || !targets) {
      throw buildError("A replacement needs targets, and either source or sourceValue.");
    }
    const copied = source ? this.#read(source) : scalar(sourceValue ?? "");
    for (const target of targets) {
      const selected = await this.#select(target);
      if (selected.length === 0) continue;
      for (const path of target.fieldPaths?.length ? target.fieldPaths : [DEFAULT_PATH]) {
        const steps = await compileSteps(splitDotted(path));
        for (const resource of selected) {
          write(Slot.of(resource), { path, steps }, copied, target.options ?? {});
          this.#byName.add(String(resource.object.metadata.name), resource);
        }
      }
    }
  }

  #read(source: Source): Copied {
    const { name, namespace, fieldPath, options: { delimiter, index = 0 } = {} } = source;
    const isSource = (id: Id): boolean =>
      selects(source, id) &&
      (!name || name === id.name) &&
      (!namespace || namespace === id.namespace);
    const found = [...(name ? this.#byName.get(name) : this.#resources)].filter((resource) =>
      [currentId(resource, this.#schema), ...earlierIds(resource, this.#schema)].some(isSource),
    );
    const [resource] = found;
    if (!resource || found.length > 1) {
      const wanted = ID_PARTS.flatMap((part) => (source[part] ? `${part}: ${source[part]}` : []));
      const names = clip(
        found.map(({ object }) => formatRef(refOf(object))).join(", "),
        LONGEST_LIST,
      );
      throw buildError(
        `The source {${printable(wanted.join(", "))}} must match one object, and matches ${names || "none"}.`,
      );
    }
    const root = Slot.of(resource);
    const slot = lookup(root, splitDotted(fieldPath || DEFAULT_PATH));
    if (!slot || slot.shape === "null" || (slot.shape !== "scalar" && isEmpty(slot.value))) {
      throw root.error(`has no value at ${printable(fieldPath || DEFAULT_PATH)} to copy`);
    }
    if (!delimiter) return slot;
    const part = slot.expect("scalar").text.split(delimiter)[index];
    if (part === undefined) throw slot.error(`has no part ${index} between its delimiters`);
    return { ...scalar(part), isQuoted: slot.isQuoted, tag: slot.tag };
  }

  async #select({ select, reject = [] }: Target): Promise<Resource[]> {
    if (!select) throw buildError("A target of a replacement needs select.");
    const isSelected = await compileIds(select);
    const hasMetadata = compileMetadata(select);
    // Either half of a rejection is enough: its id, or its labels and annotations.
    const rejectedIds = await Promise.all(
      reject.filter((each) => ID_PARTS.some((part) => each[part])).map(compileIds),
    );
    const rejectedMetadata = reject
      .filter((each) => each.labelSelector || each.annotationSelector)
      .map(compileMetadata);
    const { name = "" } = select;
    return [...(/^[\w:-]+$/.test(name) ? this.#byName.get(name) : this.#resources)].filter(
      (resource) => {
        const { namespace = "" } = resource.object.metadata;
        const current = { ...currentId(resource, this.#schema), namespace };
        const ids = [current, ...earlierIds(resource, this.#schema)];
        return (
          ids.some(isSelected) &&
          hasMetadata(resource) &&
          !rejectedIds.some((isRejected) => ids.some(isRejected)) &&
          !rejectedMetadata.some((isRejected) => isRejected(resource))
        );
      },
    );
  }
}

function scalar(text: string): Copied {
  return { shape: "scalar", text, value: text, isQuoted: false, tag: "" };
}

async function compileIds(selector: IdSelector): Promise<(id: Id) => boolean> {
  const tests = await Promise.all(
    ID_PARTS.filter((part) => selector[part]).map(async (part) => {
      const matches = await compilePattern(selector[part] ?? "");
      return (id: Id) => matches(id[part]);
    }),
  );
  return (id) => tests.every((test) => test(id));
}

function compileMetadata(selector: Selector): (resource: Resource) => boolean {
  const hasLabels = compileLabelSelector(selector.labelSelector ?? "");
  const hasAnnotations = compileLabelSelector(selector.annotationSelector ?? "");
  return ({ object: { metadata } }) =>
    hasLabels(metadata.labels) && hasAnnotations(metadata.annotations);
}

function write(
  root: Slot,
  { path, steps }: { path: string; steps: readonly PatternStep[] },
  copied: Copied,
  { create, delimiter, index = 0 }: FieldOptions,
): void {
  const shape = create ? copied.shape : undefined;
  if (setEmbedded(root, steps, copied, shape)) return;
  const slots = lookupAll(root, steps, shape);
  if (slots.length === 0) {
    const advice = create ? "" : ". To add it, set options.create";
    throw root.error(`has no field ${printable(path)} to replace${advice}`);
  }
  for (const slot of slots) {
    if (delimiter) {
      const parts = slot.expect("scalar").text.split(delimiter);
      if (index < 0) parts.unshift(copied.text);
      else parts.splice(index, 1, copied.text);
      slot.retext(parts.join(delimiter));
    } else if (slot.shape === "scalar" || slot.shape === "null") {
      slot.retext(copied.text);
    } else if (copied.shape !== "scalar") {
      slot.set(styledCopy(copied.value));
    } else if (copied.tag === "!!str") {
      slot.set(copied.text, copied.isQuoted ? "quoted" : undefined);
    } else {
      slot.reset("scalar").setText(copied.text);
    }
  }
}
