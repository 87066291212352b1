import {
  PREVIEW_OPTIONS,
  type PreviewOptions,
  REMOVAL_OPTIONS,
  type RemovalOptions,
  WRITE_HINTS,
  WRITE_OPTIONS,
  type WriteOptions,
} from "../../apply/internal.js";
import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  invalidOption,
  listOf,
  mapOf,
  namespaceName,
  nonEmptyString,
  type Parser,
  required,
  string,
  type Table,
  wholeNumber,
  without,
} from "../../core/internal.js";
import { CHART_HINTS, chartSource, type ChartSource } from "../chart/source.js";
import { CAPABILITY_OPTIONS } from "../render/capabilities.js";
import { POST_RENDER_OPTIONS, type PostRenderOptions } from "../render/edits.js";
import { checkReleaseName } from "../render/render.js";
import { VALUES_HINTS, VALUES_OPTIONS, type ValuesOptions } from "../values/supplied.js";

/** Names a release. */
export interface ReleaseRef {
  /** At most 53 lower-case letters, digits, dashes and dots. */
  readonly name: string;
  /**
   * Holds the release's records, and its objects that name none. The default is the context's,
   * else `default`.
   */
  readonly namespace?: string;
}

/** Options of every call that makes a revision. */
export interface RevisionOptions extends ReleaseRef, WriteOptions {
  /** Takes back the chart's fields from whoever else has changed them. On by default. */
  readonly force?: boolean;
  /** Runs no hook. */
  readonly skipHooks?: boolean;
  /** How many revisions to keep, or 0 for all. The default is 10. */
  readonly maxHistory?: number;
  /** Goes on from a revision that helm left pending. Be sure that helm is no longer running. */
  readonly recoverPending?: boolean;
}

/** Options of `Helm.install`. */
export interface InstallOptions extends RevisionOptions, ValuesOptions, PostRenderOptions {
  /** The chart, or where to find it. */
  readonly chart: ChartSource;
  /**
   * Lays the given values over those stored in the release, and keeps its patches unless others are
   * given. By default both are replaced.
   */
  readonly reuseValues?: boolean;
  /** Creates the namespace if there is none. It is not deleted with the release. */
  readonly createNamespace?: boolean;
  /** Updates the CRDs of `crds/` that exist. By default only missing ones are created. */
  readonly upgradeCrds?: boolean;
  /** Leaves `crds/` out altogether. */
  readonly skipCrds?: boolean;
  /**
   * Rolls a failed upgrade back, and uninstalls a failed first install. That has `timeoutMs` anew,
   * and the call still fails.
   */
  readonly rollbackOnFailure?: boolean;
  /** Renders generated passwords and certificates anew, where a repeated install would keep them. */
  readonly regenerate?: boolean;
  /** Labels of the release's record. Later revisions inherit them, and `null` removes one. */
  readonly labels?: Readonly<Record<string, string | null>>;
  /** What the chart is told instead of the cluster's version, such as `1.34.3`. */
  readonly kubeVersion?: string;
  /** More for `.Capabilities.APIVersions`, as `group/version` or `group/version/Kind`. */
  readonly apiVersions?: readonly string[];
  /** Leaves the values unchecked by `values.schema.json`. */
  readonly skipSchemaValidation?: boolean;
}

/** Options of `Helm.plan`. */
export interface ReleasePlanOptions extends InstallOptions, PreviewOptions {}

/** Options of `Helm.rollback`. */
export interface RollbackOptions extends RevisionOptions {
  /** The revision to return to. The default is the last before the latest that was deployed. */
  readonly revision?: number;
}

/** Options of `Helm.uninstall` and `Helm.planUninstall`. */
export interface UninstallOptions extends ReleaseRef, RemovalOptions {
  /** Keeps the records, with the last marked `uninstalled`, so that a rollback can restore it. */
  readonly keepHistory?: boolean;
  /** Runs no hook. */
  readonly skipHooks?: boolean;
  /** Goes on from a revision that helm left pending. Be sure that helm is no longer running. */
  readonly recoverPending?: boolean;
}

/** Options of `Helm.test`. */
export interface TestOptions
  extends ReleaseRef, CallOptions, Pick<WriteOptions, "adopt" | "sensitiveFields"> {
  /** Runs only the test hooks with these names. Name those that they need too, such as a ConfigMap. */
  readonly only?: readonly string[];
  /** Leaves out the test hooks with these names. */
  readonly skip?: readonly string[];
}

/** Options of `Helm.get`. */
export interface GetReleaseOptions extends ReleaseRef, CallOptions {
  /** The default is the latest, whatever its status. */
  readonly revision?: number;
}

/** Options of `Helm.list`. */
export interface ListReleasesOptions extends CallOptions {
  /** Without it, all namespaces. */
  readonly namespace?: string;
}

/** The labels that Helm puts on a record itself. */
export const HELM_LABELS = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

const releaseName: Parser<string> = (value) => {
  checkReleaseName(value);
  return value as string;
};

const labels: Parser<NonNullable<InstallOptions["labels"]>> = (value, name) => {
  const parsed = mapOf((text, key) => (text === null ? null : string(text, key)))(value, name);
  const reserved = HELM_LABELS.find((key) => Object.hasOwn(parsed, key));
  if (reserved) throw invalidOption(name, reserved, `free of ${HELM_LABELS.join(", ")}`);
  return parsed;
};

export const RELEASE_REF: Table<ReleaseRef> = {
  name: required(releaseName),
  namespace: namespaceName,
};

const REVISION_OPTIONS: Table<RevisionOptions> = {
  ...RELEASE_REF,
  ...WRITE_OPTIONS,
  skipHooks: boolean,
  maxHistory: wholeNumber(0),
  recoverPending: boolean,
};

export const INSTALL_OPTIONS: Table<InstallOptions> = {
  ...REVISION_OPTIONS,
  ...VALUES_OPTIONS,
  ...POST_RENDER_OPTIONS,
  ...CAPABILITY_OPTIONS,
  chart: required(chartSource),
  reuseValues: boolean,
  createNamespace: boolean,
  upgradeCrds: boolean,
  skipCrds: boolean,
  rollbackOnFailure: boolean,
  regenerate: boolean,
  labels,
  skipSchemaValidation: boolean,
};

export const RELEASE_PLAN_OPTIONS: Table<ReleasePlanOptions> = {
  ...INSTALL_OPTIONS,
  ...PREVIEW_OPTIONS,
};

export const ROLLBACK_OPTIONS: Table<RollbackOptions> = {
  ...REVISION_OPTIONS,
  revision: wholeNumber(1),
};

/** An install's options that a rollback can drop unread. The others say what is to be deployed. */
export const ROLLBACK_SIBLINGS = without(
  RELEASE_PLAN_OPTIONS,
  ...(Object.keys(VALUES_OPTIONS) as (keyof ValuesOptions)[]),
  "patches",
  "postRender",
  "reuseValues",
  "regenerate",
  "labels",
);

export const UNINSTALL_OPTIONS: Table<UninstallOptions> = {
  ...RELEASE_REF,
  ...REMOVAL_OPTIONS,
  keepHistory: boolean,
  skipHooks: boolean,
  recoverPending: boolean,
};

export const HISTORY_OPTIONS: Table<ReleaseRef & CallOptions> = { ...RELEASE_REF, ...CALL_OPTIONS };

export const TEST_OPTIONS: Table<TestOptions> = {
  ...HISTORY_OPTIONS,
  adopt: WRITE_OPTIONS.adopt,
  sensitiveFields: WRITE_OPTIONS.sensitiveFields,
  only: listOf(nonEmptyString),
  skip: listOf(nonEmptyString),
};

export const GET_OPTIONS: Table<GetReleaseOptions> = {
  ...HISTORY_OPTIONS,
  revision: wholeNumber(1),
};

export const LIST_OPTIONS: Table<ListReleasesOptions> = {
  ...CALL_OPTIONS,
  namespace: namespaceName,
};

/** For every call that changes a release: helm's flags, and the options of an apply. */
const RELEASE_HINTS: Readonly<Record<string, string>> = {
  ...WRITE_HINTS,
  release: didYouMean("name"),
  releaseName: didYouMean("name"),
  noHooks: didYouMean("skipHooks"),
  disableHooks: didYouMean("skipHooks"),
  historyMax: didYouMean("maxHistory"),
  forceReplace: didYouMean("replace"),
  waitForJobs: "Jobs are awaited with the other objects, unless waitForRollout is false.",
  fieldManager: "A release is always written as the manager helm, so that helm can go on with it.",
  prune:
    "A release always deletes what it drops. To keep an object, annotate it " +
    "helm.sh/resource-policy: keep.",
};

export const INSTALL_HINTS: Readonly<Record<string, string>> = {
  ...RELEASE_HINTS,
  ...CHART_HINTS,
  ...VALUES_HINTS,
  postRenderer: "Pass a function as postRender, or patches.",
  atomic: didYouMean("rollbackOnFailure"),
  cleanupOnFail: didYouMean("rollbackOnFailure"),
  resetValues: "Pass values: {} to clear the stored values.",
  resetThenReuseValues: didYouMean("reuseValues"),
  revision: "Call rollback to return to a revision.",
};

export const ROLLBACK_HINTS: Readonly<Record<string, string>> = {
  ...RELEASE_HINTS,
  dryRun: "Call get with the revision to see what it holds.",
  version: didYouMean("revision"),
  values: "A rollback restores a revision's own values. Call install to change them.",
};

export const UNINSTALL_HINTS: Readonly<Record<string, string>> = {
  ...RELEASE_HINTS,
  dryRun: "Call planUninstall, without this option, to see what would be deleted.",
  wait: "An uninstall always waits until the objects are gone.",
  revision: "An uninstall removes the whole release. Call rollback to return to a revision.",
};

export const TEST_HINTS: Readonly<Record<string, string>> = {
  ...RELEASE_HINTS,
  filter: "Pass the names of tests as only, or as skip.",
  logs: "Each of the result's tests has its logs.",
  revision: "The tests are always those of the latest revision.",
};
