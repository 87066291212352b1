// `replacements`: copies a field of one object into fields of others.
import { isEmpty, printable } from "../../core/internal.js";
import { styledCopy } from "../../manifest/internal.js";
import type { MergeSchema } from "../../patch/internal.js";
import { buildError, type Resource } from "../resource.js";
import { setEmbedded } from "./embedded/edit.js";
import { Growth } from "./growth.js";
import { formatResources } from "./ids.js";
import { compileSteps, lookup, lookupAll, type PatternStep, splitDotted } from "./lookup.js";
import { ID_PARTS, type IdSelector, Selection, type Selector } from "./selection.js";
import { type Copied, Slot } from "./slot.js";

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

interface TargetPath {
  readonly text: string;
  readonly steps: readonly PatternStep[];
}

const DEFAULT_PATH = "metadata.name";
const UNWRITABLE =
  "a replacement cannot write under null, reach a document by a pattern, or change a type in JSON";

/** Applies replacements to one set of resources, which nothing else may change meanwhile. */
export class Replacer {
  readonly #selection: Selection;
  readonly #growth = new Growth();
  readonly #warn: (message: string) => void;

  constructor(
    resources: readonly Resource[],
    schema: MergeSchema,
    warn: (message: string) => void,
  ) {
    this.#warn = warn;
    this.#selection = new Selection(resources, schema);
  }

  async apply({ source, sourceValue, targets }: Replacement): Promise<void> {
    if (!source === (sourceValue === undefined) || !targets) {
      throw buildError("A replacement needs targets, and either source or sourceValue.");
    }
    const copied = source ? this.#read(source) : untyped(sourceValue ?? "");
    for (const { select, reject = [], fieldPaths = [], options = {} } of targets) {
      if (!select) throw buildError("A target of a replacement needs select.");
      const selected = await this.#selection.targets(select, reject);
      if (selected.length === 0) continue;
      const paths: TargetPath[] = [];
      for (const text of fieldPaths.length > 0 ? fieldPaths : [DEFAULT_PATH]) {
        paths.push({ text, steps: await compileSteps(splitDotted(text)) });
      }
      for (const resource of selected) {
        for (const path of paths) this.#write(Slot.of(resource), path, copied, options);
        if (!resource.object.metadata.name) throw Slot.of(resource).error("is left with no name");
        this.#selection.update(resource);
      }
    }
  }

  #read(source: Source): Copied {
    const found = this.#selection.sources(source);
    const [resource] = found;
    if (!resource || found.length > 1) {
      const wanted = ID_PARTS.flatMap((part) => (source[part] ? `${part}: ${source[part]}` : []));
      throw buildError(
        `The source {${printable(wanted.join(", "))}} must match one object, and matches ${formatResources(found) || "none"}.`,
      );
    }
    const root = Slot.of(resource);
    const path = source.fieldPath || DEFAULT_PATH;
    const slot = lookup(root, splitDotted(path));
    if (!slot || slot.shape === "null" || (slot.shape !== "scalar" && isEmpty(slot.value))) {
      throw root.error(`has no value at ${printable(path)} to copy`);
    }
    const { delimiter, index = 0 } = source.options ?? {};
    if (!delimiter) return slot;
    const part = slot.expect("scalar").text.split(delimiter)[index];
    if (part === undefined) throw slot.error(`has no part ${index} between its delimiters`);
    return { ...untyped(part), isQuoted: slot.isQuoted, tag: slot.tag };
  }

  #write(root: Slot, { text, steps }: TargetPath, copied: Copied, options: FieldOptions): void {
    const shape = options.create ? copied.shape : undefined;
    const count = (): void => this.#growth.add(copied.value, steps.length);
    if (setEmbedded(root, steps, copied, { create: shape, beforeCopy: count })) return;
    const slots = lookupAll(root, steps, shape);
    if (slots.length === 0) {
      const advice = options.create ? "" : ". To add it, set options.create";
      throw root.error(`has no field ${printable(text)} to replace${advice}`);
    }
    for (const slot of slots) {
      count();
      if (!slot.isDetached) put(slot, copied, options);
      else this.#warn(root.error(`keeps ${printable(text)} as it is: ${UNWRITABLE}`).message);
    }
  }
}

function untyped(text: string): Copied {
  return { shape: "scalar", text, value: text, isQuoted: false, tag: "" };
}

/** A scalar takes the text alone, and keeps its type. A map or a list is replaced whole. */
function put(slot: Slot, copied: Copied, { delimiter, index = 0 }: FieldOptions): void {
  if (delimiter) {
    const parts = slot.expect("scalar").text.split(delimiter);
    if (index < 0) parts.unshift(copied.text);
    else parts.splice(index, 1, copied.text);
    slot.retext(parts.join(delimiter));
  } else if (slot.shape === "scalar" || slot.shape === "null") {
    slot.retext(copied.text);
  } else if (copied.shape !== "map" && slot.path.join(".") === "metadata") {
    throw slot.error("can be replaced only by a map");
  } else if (copied.shape !== "scalar") {
    slot.set(styledCopy(copied.value));
  } else if (copied.tag === "!!str") {
    slot.set(copied.text, copied.isQuoted ? "quoted" : undefined);
  } else {
    slot.reset("scalar").setText(copied.text);
  }
}
