import {
  boolean,
  isRecord,
  listOf,
  nonEmptyString,
  optionError,
  type Parser,
  required,
  shape,
  string,
  wrongType,
} from "../core/internal.js";
import { plainCopy } from "../manifest/internal.js";

/**
 * Picks the objects that fit every field given. All but the selectors are Go regular expressions,
 * which must match the whole text.
 */
export interface PatchTarget {
  /** Such as `apps`. */
  readonly group?: string;
  /** Such as `v1`. */
  readonly version?: string;
  /** Such as `Deployment` or `Deployment|StatefulSet`. */
  readonly kind?: string;
  /** Such as `web` or `web-.*`. */
  readonly name?: string;
  /** An object that states no namespace counts as being in the release's. */
  readonly namespace?: string;
  /** Such as `app=web,tier in (edge)`. */
  readonly labelSelector?: string;
  /** A label selector that is tried on the annotations. */
  readonly annotationSelector?: string;
}

/** A change to rendered objects, like an entry of a kustomization's `patches`. */
export interface Patch {
  /** A strategic merge patch (a map) or a JSON patch (a list of operations), as YAML or as data. */
  readonly patch:
    string | Readonly<Record<string, unknown>> | readonly Readonly<Record<string, unknown>>[];
  /** Without it, a merge patch goes to the one object that it names. A JSON patch needs it. */
  readonly target?: PatchTarget;
  /** What a merge patch may change besides the content. */
  readonly options?: {
    /** Gives the object the patch's `metadata.name`. */
    readonly allowNameChange?: boolean;
    /** Gives the object the patch's `kind`. */
    readonly allowKindChange?: boolean;
  };
}

const content: Parser<Patch["patch"]> = (value, name) => {
  if (typeof value === "string") return nonEmptyString(value, name);
  if (!isRecord(value) && !Array.isArray(value)) {
    throw wrongType(name, value, "YAML text, an object or a list of operations");
  }
  const plain = plainCopy(value);
  if ("flaw" in plain) throw optionError(`In the option ${name}, ${plain.flaw.message}.`);
  return plain.copy as Patch["patch"];
};

const target = shape<PatchTarget>(
  {
    // Empty is how the core group is spelled, though it matches any group, as in kustomize.
    group: string,
    version: nonEmptyString,
    kind: nonEmptyString,
    name: nonEmptyString,
    namespace: nonEmptyString,
    labelSelector: nonEmptyString,
    annotationSelector: nonEmptyString,
  },
  { hints: { apiVersion: "Give group and version apart." } },
);

export const patchList: Parser<readonly Patch[]> = listOf(
  shape<Patch>(
    {
      patch: required(content),
      target,
      options: shape<NonNullable<Patch["options"]>>({
        allowNameChange: boolean,
        allowKindChange: boolean,
      }),
    },
    { hints: { path: "Read the file, and pass its text as patch." } },
  ),
);
