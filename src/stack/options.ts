import {
  APPLY_OPTIONS,
  type ApplyOptions,
  PREVIEW_OPTIONS,
  type PreviewOptions,
  REMOVAL_OPTIONS,
  type RemovalOptions,
  SAVED_PLAN_OPTION,
  type SavedPlanOption,
  WRITE_HINTS,
  WRITE_OPTIONS,
  type WriteOptions,
} from "../apply/internal.js";
import {
  CILIUM_INSTALL_HINTS,
  CILIUM_INSTALL_OPTIONS,
  CILIUM_OPTIONS,
  type CiliumInstallOptions,
  type CiliumOptions,
} from "../cilium/internal.js";
import { type ManifestSource, manifestSources } from "../client/internal.js";
import {
  adviceFor,
  asGiven,
  boolean,
  CALL_HINTS,
  didYouMean,
  invalidOption,
  isRecord,
  listOf,
  mapOf,
  matching,
  namespaceName,
  nonEmptyString,
  oneOf,
  optionError,
  type Parser,
  printable,
  required,
  shape,
  type Table,
  without,
  wrongType,
} from "../core/internal.js";
import { INSTALL_HINTS, INSTALL_OPTIONS, type InstallOptions } from "../helm/internal.js";
import { DECRYPT_OPTIONS, type DecryptOptions, type ManifestInput } from "../manifest/internal.js";
import { refuseCycle } from "./order.js";

/** What every part may have. */
interface PartBase {
  /** The parts that must be ready, at their new revision, before this one starts. */
  readonly needs?: readonly string[];
}

/** A part that is a set, with the options of an apply. Its `set` is `STACK.PART` by default. */
interface SetPart extends PartBase, Omit<ApplyOptions, "signal"> {}

/** A part made of text or objects. */
export interface ManifestsPart extends SetPart {
  readonly manifests: ManifestInput;
}

/** A set whose objects are read when a call begins. */
interface ReadPart extends SetPart, DecryptOptions {
  /** What relative paths start from. The default is the working directory. */
  readonly cwd?: string;
}

/** A part made of files, folders, globs and URLs, as `readManifests` takes them. */
export interface FilesPart extends ReadPart {
  readonly files: ManifestSource | readonly ManifestSource[];
}

/** A part that is built from a kustomization's folder. */
export interface KustomizePart extends ReadPart {
  readonly kustomize: string;
  /** As for `buildKustomization`. */
  readonly loadRestrictions?: "rootOnly" | "none";
}

/** A part that is a Helm release. */
export interface HelmPart extends PartBase {
  /** The options of `Helm.install`. The release's `name` is the part's by default. */
  readonly helm: Omit<InstallOptions, "name" | "signal"> & { readonly name?: string };
}

/** The part that is the cluster's network. */
export interface CiliumPart extends PartBase {
  /** The options of `new Cilium` and of its `install`. */
  readonly cilium: CiliumOptions & Omit<CiliumInstallOptions, "signal">;
}

/** One set or release of a stack. */
export type Part = ManifestsPart | FilesPart | KustomizePart | HelmPart | CiliumPart;

/** Options of `new Stack`. */
export interface StackOptions {
  /** At most 63 lower-case letters, digits and dashes. */
  readonly name: string;
  /**
   * Where the stack's record lives, which is not where its parts go. The default is `kube-system`.
   */
  readonly namespace?: string;
  /** By name. `destroy` and `planDestroy` need none. */
  readonly parts?: Readonly<Record<string, Part>>;
}

/**
 * Options of `Stack.destroy` and `Stack.planDestroy`. They hold for each part that does not state
 * them.
 */
export interface StackDestroyOptions extends RemovalOptions, SavedPlanOption {
  /** Ends the whole call. Without it, each part has its own `timeoutMs`, or five minutes. */
  readonly timeoutMs?: number;
  /** Goes on from a revision that helm left pending. Be sure that helm is no longer running. */
  readonly recoverPending?: boolean;
}

/** Options of `Stack.apply`. They hold for each part that does not state them. */
export interface StackApplyOptions
  extends StackDestroyOptions, Omit<WriteOptions, "waitFor" | "ignoreFields" | "sensitiveFields"> {
  /** Works on these parts alone. It neither changes nor removes any other, nor waits for one. */
  readonly only?: readonly string[];
}

/** Options of `Stack.plan`. */
export interface StackPlanOptions extends StackApplyOptions, PreviewOptions {}

const PART_BASE: Table<PartBase> = { needs: listOf(nonEmptyString) };
const SET_PART: Table<SetPart> = { ...PART_BASE, ...without(APPLY_OPTIONS, "signal") };
const READ_PART: Table<ReadPart> = { ...SET_PART, ...DECRYPT_OPTIONS, cwd: nonEmptyString };
const PART_HINTS = {
  signal: "Pass signal to the stack's call.",
  dependsOn: didYouMean("needs"),
  after: didYouMean("needs"),
};
const BESIDE_SET = { hints: { ...WRITE_HINTS, ...PART_HINTS } };
const NEEDS_INSIDE = { needs: "Put needs beside helm or cilium, not inside." };

const helm = shape<HelmPart["helm"]>(
  {
    ...without(INSTALL_OPTIONS, "signal"),
    name: (value, name) => INSTALL_OPTIONS.name(value, name),
  },
  { hints: { ...INSTALL_HINTS, ...PART_HINTS, ...NEEDS_INSIDE } },
);

const cilium = shape<CiliumPart["cilium"]>(
  { ...CILIUM_OPTIONS, ...without(CILIUM_INSTALL_OPTIONS, "signal") },
  {
    hints: { ...CILIUM_INSTALL_HINTS, ...PART_HINTS, ...NEEDS_INSIDE, name: didYouMean("release") },
  },
);

/** A release's options go inside its key, where a set's stand beside theirs. */
function besideRelease(key: string, inner: object): { hints: Record<string, string> } {
  const hints = Object.keys(inner).map((option) => [option, `Put it inside ${key}.`] as const);
  return { hints: { ...Object.fromEntries(hints), ...PART_HINTS } };
}

/** By the key that tells each kind of part. */
const PART_KINDS: Readonly<Record<string, Parser<Part>>> = {
  manifests: shape<ManifestsPart>({ ...SET_PART, manifests: required(asGiven()) }, BESIDE_SET),
  files: shape<FilesPart>({ ...READ_PART, files: required(manifestSources) }, BESIDE_SET),
  kustomize: shape<KustomizePart>(
    {
      ...READ_PART,
      kustomize: required(nonEmptyString),
      loadRestrictions: oneOf(["rootOnly", "none"]),
    },
    BESIDE_SET,
  ),
  helm: shape<HelmPart>(
    { ...PART_BASE, helm: required(helm) },
    besideRelease("helm", INSTALL_OPTIONS),
  ),
  cilium: shape<CiliumPart>(
    { ...PART_BASE, cilium: required(cilium) },
    besideRelease("cilium", { ...CILIUM_OPTIONS, ...CILIUM_INSTALL_OPTIONS }),
  ),
};

const part: Parser<Part> = (value, name) => {
  if (!isRecord(value)) throw wrongType(name, value, "an object");
  const given = Object.entries(PART_KINDS).filter(([key]) => value[key] !== undefined);
  const [first, second] = given;
  if (first && !second) return first[1](value, name);
  const has = given.map(([key]) => key).join(" and ") || "none";
  throw optionError(`${name} needs one of ${Object.keys(PART_KINDS).join(", ")}, and has ${has}.`);
};

export const PART_NAME = /^[A-Za-z0-9][\w.-]{0,99}$/;

const parts: Parser<Readonly<Record<string, Part>>> = (value, name) => {
  const parsed = mapOf(part)(value, name);
  const names = Object.keys(parsed);
  const odd = names.find((key) => !PART_NAME.test(key));
  if (odd !== undefined) {
    throw invalidOption(
      name,
      odd,
      "named with at most 100 letters, digits, dashes, dots and underscores",
    );
  }
  const edges = Object.entries(parsed).flatMap(([key, { needs = [] }]) => {
    refuseUnknownParts(`${name}.${key}.needs`, needs, names);
    return needs.map((needed) => ({ part: key, needs: needed }));
  });
  refuseCycle(edges);
  const networks = Object.entries(parsed).filter(([, each]) => "cilium" in each);
  if (networks.length > 1) {
    const both = networks.map(([key]) => key).join(" and ");
    throw optionError(`A cluster has one Cilium, but the parts ${both} are each one.`);
  }
  return parsed;
};

export function refuseUnknownParts(
  option: string,
  given: readonly string[],
  known: readonly string[],
): void {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw optionError(
    `The option ${option} names ${printable(unknown)}, which is no part of the stack. ${adviceFor(unknown, known)}`,
  );
}

const only: Parser<readonly string[]> = (value, name) => {
  const names = listOf(nonEmptyString)(value, name);
  if (names.length === 0)
    throw optionError(`The option ${name} is empty. Name a part, or leave it out.`);
  return names;
};

export const STACK_OPTIONS: Table<StackOptions> = {
  name: required(
    matching(
      /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
      "at most 63 lower-case letters, digits and dashes",
    ),
  ),
  namespace: namespaceName,
  parts,
};

export const STACK_DESTROY_OPTIONS: Table<StackDestroyOptions> = {
  ...REMOVAL_OPTIONS,
  ...SAVED_PLAN_OPTION,
  recoverPending: boolean,
};

export const STACK_APPLY_OPTIONS: Table<StackApplyOptions> = {
  ...STACK_DESTROY_OPTIONS,
  ...without(WRITE_OPTIONS, "waitFor", "ignoreFields", "sensitiveFields"),
  only,
};

export const STACK_PLAN_OPTIONS: Table<StackPlanOptions> = {
  ...STACK_APPLY_OPTIONS,
  ...PREVIEW_OPTIONS,
};

const IN_PART = "State it in the part that it is for.";

export const STACK_HINTS: Readonly<Record<string, string>> = {
  ...WRITE_HINTS,
  waitFor: IN_PART,
  ignoreFields: IN_PART,
  sensitiveFields: IN_PART,
  namespace: IN_PART,
  prune: IN_PART,
  selector: didYouMean("only"),
  parts: didYouMean("only"),
};

export const STACK_DESTROY_HINTS: Readonly<Record<string, string>> = {
  ...CALL_HINTS,
  dryRun: "Call planDestroy to see what would go.",
  only: "To remove some parts, drop them from the program and call apply.",
};
