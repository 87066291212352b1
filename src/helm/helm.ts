import {
  applyStep,
  destroyStep,
  planDestroyStep,
  planStep,
  PREVIEW_OPTIONS,
  SAVED_PLAN_OPTION,
  type SavedPlanOption,
  withRun,
} from "../apply/internal.js";
import { type Cluster, clusterOf } from "../cluster.js";
import {
  CALL_HINTS,
  type CallOptions,
  hasCode,
  type OtherKeys,
  parseOptions,
  withDeadline,
} from "../core/internal.js";
import { fieldAt } from "../manifest/internal.js";
import { releaseOwner } from "./release/history/history.js";
import { readLatestRevisions, readRevisions } from "./release/history/listing.js";
import { rollback } from "./release/operations/rollback.js";
import {
  readRelease,
  releaseRemoval,
  releaseStep,
  withRelease,
} from "./release/operations/step.js";
import { testRelease } from "./release/operations/test.js";
import {
  GET_OPTIONS,
  type GetReleaseOptions,
  HISTORY_OPTIONS,
  INSTALL_HINTS,
  INSTALL_OPTIONS,
  type InstallOptions,
  LIST_OPTIONS,
  type ListReleasesOptions,
  RELEASE_PLAN_OPTIONS,
  type ReleasePlanOptions,
  type ReleaseRef,
  ROLLBACK_HINTS,
  ROLLBACK_OPTIONS,
  ROLLBACK_SIBLINGS,
  type RollbackOptions,
  TEST_HINTS,
  TEST_OPTIONS,
  type TestOptions,
  UNINSTALL_HINTS,
  UNINSTALL_OPTIONS,
  type UninstallOptions,
} from "./release/options.js";
import type {
  Release,
  ReleasePlan,
  ReleaseResult,
  ReleaseSummary,
  TestResult,
  UninstallPlan,
  UninstallResult,
} from "./release/results.js";

/** The object that was given to `plan` or `install` may serve the other calls too. */
const READING: OtherKeys = {
  siblings: { ...RELEASE_PLAN_OPTIONS, ...SAVED_PLAN_OPTION },
  hints: CALL_HINTS,
};
const UNINSTALLING: OtherKeys = { ...READING, hints: UNINSTALL_HINTS };

/** Manages Helm releases on one cluster, in the records that helm itself keeps. */
export class Helm {
  readonly #cluster: Cluster;

  /** Nothing is read or dialled before the first call. */
  constructor(cluster: Cluster, ...more: never[]) {
    this.#cluster = clusterOf("Helm", cluster, more);
  }

  /**
   * Installs the chart, or upgrades the release to it, and waits until its objects are ready. With
   * the same chart and values as before, it makes no revision, runs no hook and repairs drift.
   */
  async install(options: InstallOptions & SavedPlanOption): Promise<ReleaseResult> {
    const otherKeys = { siblings: PREVIEW_OPTIONS, hints: INSTALL_HINTS };
    const table = { ...INSTALL_OPTIONS, ...SAVED_PLAN_OPTION };
    const parsed = parseOptions<typeof options>("install", options, table, otherKeys);
    return applyStep(this.#cluster, parsed, releaseStep(parsed));
  }

  /** Says what `install` would do with the same options, and writes nothing. */
  async plan(options: ReleasePlanOptions): Promise<ReleasePlan> {
    const parsed = parsePlanOptions(options);
    return planStep(this.#cluster, parsed, releaseStep(parsed));
  }

  /**
   * Makes a new revision with the chart, values and objects of an earlier one. Called again, it
   * finishes that rollback, or makes no revision if it has succeeded.
   */
  async rollback(options: RollbackOptions): Promise<ReleaseResult> {
    // Without a chart this is no install's object, and its values would be meant for the rollback.
    const hasChart = fieldAt(options, ["chart"]) !== undefined;
    const siblings = hasChart ? RELEASE_PLAN_OPTIONS : ROLLBACK_SIBLINGS;
    const otherKeys = { siblings, hints: ROLLBACK_HINTS };
    const parsed = parseOptions("rollback", options, ROLLBACK_OPTIONS, otherKeys);
    return withRun(this.#cluster, parsed, (call) =>
      withRelease(call, parsed, (run) => rollback(run, parsed)),
    );
  }

  /**
   * Deletes the release's objects and records, and waits until they are gone. If there is no such
   * release, the result has a warning.
   */
  async uninstall(options: UninstallOptions & SavedPlanOption): Promise<UninstallResult> {
    const table = { ...UNINSTALL_OPTIONS, ...SAVED_PLAN_OPTION };
    const parsed = parseOptions<typeof options>("uninstall", options, table, UNINSTALLING);
    return destroyStep(this.#cluster, parsed, releaseRemoval(parsed));
  }

  /** Says what `uninstall` would delete and keep, and which hooks it would run. It writes nothing. */
  async planUninstall(options: UninstallOptions): Promise<UninstallPlan> {
    const parsed = parseOptions("planUninstall", options, UNINSTALL_OPTIONS, UNINSTALLING);
    return planDestroyStep(this.#cluster, parsed, releaseRemoval(parsed));
  }

  /**
   * Runs the `test` hooks of the latest revision, and notes their results in its record. The first
   * that fails ends the call with a `HelmTestError`. A release without tests is `NO_TESTS`.
   */
  async test(options: TestOptions): Promise<TestResult> {
    const parsed = parseOptions("test", options, TEST_OPTIONS, { ...READING, hints: TEST_HINTS });
    const { revision, tests, warnings } = await withRun(this.#cluster, parsed, (call) =>
      withRelease(call, parsed, (run) => testRelease(run, parsed)),
    );
    return { revision, tests, warnings };
  }

  /** Reads one revision. The result is undefined if there is no such release or revision. */
  async get(options: GetReleaseOptions): Promise<Release | undefined> {
    const parsed = parseOptions("get", options, GET_OPTIONS, READING);
    return withDeadline(parsed, (signal) =>
      readRelease({ cluster: this.#cluster, signal }, parsed),
    );
  }

  /** Reads the revisions of a release, oldest first. It is empty if there is no such release. */
  async history(options: ReleaseRef & CallOptions): Promise<ReleaseSummary[]> {
    const parsed = parseOptions("history", options, HISTORY_OPTIONS, READING);
    return withDeadline(parsed, async (signal) => {
      const owner = await releaseOwner({ cluster: this.#cluster, signal }, parsed);
      const revisions = await readRevisions(this.#cluster, owner, signal, (one) => one.summary());
      return revisions.sort((a, b) => a.revision - b.revision);
    });
  }

  /** Reads the latest revision of each release, whatever its status, by namespace and name. */
  async list(options: ListReleasesOptions = {}): Promise<ReleaseSummary[]> {
    const hints = { ...CALL_HINTS, name: "Call get or history to read one release." };
    const parsed = parseOptions("list", options, LIST_OPTIONS, { hints });
    return withDeadline(parsed, (signal) =>
      readLatestRevisions(this.#cluster, parsed.namespace, signal, (one) => one.summary()),
    );
  }
}

function parsePlanOptions(options: ReleasePlanOptions): ReleasePlanOptions {
  try {
    const otherKeys = { siblings: SAVED_PLAN_OPTION, hints: INSTALL_HINTS };
    return parseOptions("plan", options, RELEASE_PLAN_OPTIONS, otherKeys);
  } catch (error) {
    if (!hasCode(error, "INVALID_OPTION") || fieldAt(options, ["chart"]) !== undefined) throw error;
    // With no chart, these may be the options of an uninstall.
    const hint = "To see what an uninstall would delete, call planUninstall.";
    throw error.amend({ message: `${error.message} ${hint}` });
  }
}
