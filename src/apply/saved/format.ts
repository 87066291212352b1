import {
  asGiven,
  isRecord,
  type Json,
  listOf,
  mapOf,
  oneOf,
  optionError,
  type Parser,
  required,
  shape,
  string,
  type Table,
  wholeNumber,
  wrongType,
} from "../../core/internal.js";
import type { Plan, PlannedChange } from "../plan.js";
import { checkPlan, checkPlanDepth } from "../plan-shape.js";
import { fastDigest } from "./digest.js";

export const FORMAT_VERSION = 1;

/** The option of every call that has a plan. */
export interface SavedPlanOption {
  /**
   * What the plan of this call gave, as it is or after `JSON.parse`. The call then does what that
   * plan says, or fails with `PLAN_STALE`.
   */
  readonly plan?: Plan;
}

/** What binds a plan, beside its changes. */
export interface Seal {
  readonly salt: string;
  /** Absent if the plan was made before the cluster existed. */
  readonly cluster?: ClusterMark | undefined;
  readonly steps: readonly SealedStep[];
  /** The UID of each object to be deleted or replaced, by `identityOf`. */
  readonly uids: Readonly<Record<string, string>>;
  readonly overwrites?: readonly Overwrites[];
  /** Shows damage and edits. It covers only what the plan shows, and is no signature. */
  readonly checksum: string;
}

export interface ClusterMark {
  readonly server: string;
  /** Of the `kube-system` Namespace, if the caller may read that. */
  readonly uid?: string | undefined;
}

export interface SealedStep {
  /** See `nameOfStep`. */
  readonly name: string;
  readonly verb: "apply" | "delete";
  readonly namespace?: string | undefined;
  readonly options: Readonly<Record<string, Json>>;
  /** A slow hash. */
  readonly input?: string | undefined;
  /** A slow hash of what a chart rendered. */
  readonly rendering?: string | undefined;
  readonly secrets?: readonly SealedSecrets[];
  /** A release's latest revision when the plan was made, or 0. */
  readonly revision?: number | undefined;
  readonly operation?: string | undefined;
}

/** A batch of the Secrets that a step writes. */
export interface SealedSecrets {
  readonly names: readonly string[];
  /** A slow hash of their values. */
  readonly hash: string;
}

/** The masked values that the plan overwrites in a batch of objects. */
export interface Overwrites {
  readonly objects: readonly {
    readonly identity: string;
    readonly resourceVersion: string | undefined;
    readonly paths: readonly string[];
  }[];
  /** A slow hash of all of them. */
  readonly hash: string;
}

/** What is compared of a plan of any kind. */
export interface PlannedWork {
  readonly changes: readonly PlannedChange[];
  readonly hookChanges?: readonly PlannedChange[];
}

export interface SavedPlan extends Omit<Plan, "seal">, Pick<PlannedWork, "hookChanges"> {
  readonly seal: Seal;
}

/** All that a reviewer reads. A program may add keys of its own, such as who approved the plan. */
const REVIEWED_KEYS = [
  ...["changes", "unchecked", "hasChanges", "warnings", "parts"],
  ...["hooks", "hookChanges", "operation", "revision", "version", "restartNeeded"],
];

export function checksumOf(plan: object, seal: object): string {
  const reviewed = Object.entries(plan).filter(([key]) => REVIEWED_KEYS.includes(key));
  return fastDigest([Object.fromEntries(reviewed), { ...seal, checksum: undefined }]);
}

const sealedStep = shape<SealedStep>({
  name: required(string),
  verb: required(oneOf(["apply", "delete"])),
  namespace: string,
  options: required(mapOf(asGiven<Json>())),
  input: string,
  rendering: string,
  secrets: listOf(
    shape<SealedSecrets>({ names: required(listOf(string)), hash: required(string) }),
  ),
  revision: wholeNumber(0),
  operation: string,
});

const overwritten = shape<Overwrites["objects"][number]>({
  identity: required(string),
  resourceVersion: string,
  paths: required(listOf(string)),
});

const sealShape = shape<Seal>({
  salt: required(string),
  cluster: shape<ClusterMark>({ server: required(string), uid: string }),
  steps: required(listOf(sealedStep)),
  uids: required(mapOf(string)),
  overwrites: listOf(
    shape<Overwrites>({ objects: required(listOf(overwritten)), hash: required(string) }),
  ),
  checksum: required(string),
});

const savedPlan: Parser<Plan> = (value, name) => {
  if (typeof value === "string" || Buffer.isBuffer(value)) {
    throw optionError(`The option ${name} is still text. Pass it through JSON.parse.`);
  }
  if (!isRecord(value)) throw wrongType(name, value, "a plan");
  const { formatVersion, seal } = value;
  if (typeof formatVersion === "number" && formatVersion > FORMAT_VERSION) {
    throw optionError(
      `The option ${name} has the format version ${formatVersion}, and this kubewright reads ` +
        `${FORMAT_VERSION}. Upgrade kubewright, or plan again.`,
    );
  }
  if (formatVersion !== FORMAT_VERSION || !isRecord(seal)) {
    throw optionError(
      `The option ${name} is no whole plan: it lacks its formatVersion or its seal. Pass all ` +
        "that `await plan()` gives. If an earlier kubewright made it, plan again.",
    );
  }
  checkPlanDepth(value, name);
  if (seal.checksum !== checksumOf(value, seal)) {
    throw optionError(
      `The option ${name} has been edited or damaged since it was made. A plan is followed whole ` +
        "or not at all: to do something else, change the input and plan again.",
    );
  }
  // The checksum is no signature, so a program that edits a plan may have made it fit.
  checkPlan(value, name);
  sealShape(seal, `${name}.seal`);
  return value as unknown as Plan;
};

export const SAVED_PLAN_OPTION: Table<SavedPlanOption> = { plan: savedPlan };
