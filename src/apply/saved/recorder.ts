import type { Json, KubeObject } from "../../core/internal.js";
import { identityOf, isSecret, refOf } from "../../manifest/internal.js";
import type { Run } from "../run.js";
import type { SlowHasher } from "./digest.js";

/** What a step says of itself while it is planned, beyond its changes. It is not masked. */
export interface Declaration {
  readonly verb: "apply" | "delete";
  /** Absent for manifests without a set. */
  readonly owner:
    | { readonly type: string; readonly name: string; readonly namespace?: string | undefined }
    | undefined;
  /** As they were given. See `sortOptions`. */
  readonly options: object;
  /** The options that are on, or have a value, unless the call says otherwise. */
  readonly defaults?: Readonly<Record<string, Json>>;
  /** The manifests, or the chart and its values. */
  readonly input?: unknown;
  /** The objects of a set. */
  readonly objects?: readonly KubeObject[];
  readonly release?: ReleaseDeclaration;
}

export interface ReleaseDeclaration {
  /** The latest one, or 0. */
  readonly revision: number;
  readonly operation: string;
  /** The objects and hooks of a new revision, with stand-ins for all that is generated. */
  readonly rendering?: readonly KubeObject[] | undefined;
  /** The objects that would be written, which differ from `rendering` in what is generated. */
  readonly objects?: readonly KubeObject[];
  /** The objects of the deployed revision, and of the attempts since. */
  readonly stored?: () => readonly KubeObject[];
  /** The source text of `postRender`. */
  readonly program?: string | undefined;
  /** Undefined if a revision since that one was anything but an attempt at the same input. */
  readonly attemptsSince?: (revision: number) => Attempts | undefined;
}

/** The revisions that earlier calls with the same plan have made. */
export interface Attempts {
  readonly hasSucceeded: boolean;
  readonly objects: readonly KubeObject[];
}

export interface RecordedStep extends Pick<Declaration, "verb" | "release"> {
  readonly name: string;
  readonly namespace: string | undefined;
  readonly options: Readonly<Record<string, Json>>;
  readonly input: Promise<string> | undefined;
  /** The Secrets that the step has, with stand-ins for what a chart generates. */
  readonly secrets: readonly KubeObject[];
}

/** Collects what a plan rests on and does not show, so that it can be sealed or compared. */
export class Recorder {
  readonly steps = new Map<string, RecordedStep>();
  /** By `identityOf`. */
  readonly lives = new Map<string, KubeObject>();
  readonly #hasher: SlowHasher;

  constructor(hasher: SlowHasher) {
    this.#hasher = hasher;
  }

  /** Call it before the dry runs, so that the input is hashed while they are under way. */
  declare({ source }: Run, declaration: Declaration): void {
    const { verb, owner, release } = declaration;
    const name = nameOfStep(declaration, source.part);
    const { shown, hidden } = sortOptions(declaration);
    const input = verb === "delete" && owner ? undefined : [declaration.input, hidden];
    const hash = input && this.#hasher.hash(input);
    // A plan that fails never asks for it.
    hash?.catch(() => undefined);
    const namespace = owner?.namespace;
    const secrets = (declaration.objects ?? release?.rendering ?? []).filter(isSecret);
    this.steps.set(name, { name, verb, namespace, options: shown, input: hash, secrets, release });
  }

  /** Notes the live objects that changes are worked out from. */
  observe(objects: Iterable<KubeObject | undefined>): void {
    for (const live of objects) if (live) this.lives.set(identityOf(refOf(live)), live);
  }
}

/** Such as `apply the set shop`. It finds the step in a saved plan, so it must not change. */
function nameOfStep({ verb, owner }: Declaration, part: string | undefined): string {
  const what = owner ? `the ${owner.type} ${owner.name}` : "manifests without a set";
  return `${verb} ${what}${part === undefined ? "" : ` (part ${part})`}`;
}

/** These change how a call waits, reports or finds its input, and not what it writes. */
const UNBOUND_OPTIONS = new Set([
  ...["plan", "signal", "timeoutMs", "compare", "allowUnreachable", "sensitiveFields"],
  ...["waitForRollout", "waitFor", "readinessRules", "minReadyMs", "kindGraceMs"],
  ...["recoverPending", "name", "release", "set", "chart", "values", "valuesFiles"],
  ...["setValues", "setStringValues", "setJsonValues", "setFileValues", "setLiteralValues"],
]);

/** Beside switches and numbers, these hold no secret, and so can be named when they differ. */
const SHOWN_OPTIONS = new Set([
  ...["namespace", "setNamespace", "fieldManager", "allowDelete", "ignoreFields", "takeOverFrom"],
  ...["kubeVersion", "apiVersions", "version", "flavor", "datapathMode", "operation", "only"],
]);

/** An option that is not listed is hashed with the input, so a new one is bound by default. */
function sortOptions({ options, defaults = {} }: Declaration): {
  shown: Record<string, Json>;
  hidden: Record<string, unknown>;
} {
  const bound = Object.entries(options as Record<string, unknown>).filter(([key, value]) => {
    if (UNBOUND_OPTIONS.has(key) || value === undefined || typeof value === "function")
      return false;
    return Array.isArray(value) ? value.length > 0 : value !== (defaults[key] ?? false);
  });
  const isShown = ([key, value]: [string, unknown]): boolean =>
    SHOWN_OPTIONS.has(key) || typeof value === "boolean" || typeof value === "number";
  const shown = bound
    .filter(isShown)
    .map(([key, value]) => [key, Array.isArray(value) ? value.toSorted() : value]);
  return {
    shown: Object.fromEntries(shown) as Record<string, Json>,
    hidden: Object.fromEntries(bound.filter((entry) => !isShown(entry))),
  };
}
