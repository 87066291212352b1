import { checkNamespace, type MoreOptions, refuseMisspeltOptions } from "../apply/settings.js";
import type { Cluster } from "../cluster.js";
import { type CallOptions, withDeadline } from "../core/deadline.js";
import { ownerFor } from "./release/call.js";
import { History, readLatestRevisions, readRevisions } from "./release/history.js";
import { install } from "./release/install.js";
import type {
  GetReleaseOptions,
  InstallOptions,
  ListReleasesOptions,
  ReleasePlanOptions,
  ReleaseRef,
  RollbackOptions,
  UninstallOptions,
} from "./release/options.js";
import { plan } from "./release/plan.js";
import type {
  Release,
  ReleasePlan,
  ReleaseResult,
  ReleaseSummary,
  UninstallResult,
} from "./release/results.js";
import { rollback } from "./release/rollback.js";
import { uninstall } from "./release/uninstall.js";

const OPTIONS: MoreOptions<keyof (InstallOptions & RollbackOptions)> = {
  switches: [
    ...(["skipHooks", "reuseValues", "createNamespace", "upgradeCrds", "skipCrds"] as const),
    ...(["rollbackOnFailure", "recoverPending", "skipSchemaValidation"] as const),
  ],
  others: [
    ...(["name", "chart", "revision", "maxHistory", "labels", "kubeVersion"] as const),
    ...(["apiVersions", "values", "valuesFiles", "setValues", "setJsonValues"] as const),
    ...(["setStringValues", "setFileValues", "setLiteralValues"] as const),
  ],
};

/** Flags of helm that are too unlike our names for them to be taken for misspellings. */
const OPTION_FOR_FLAG: ReadonlyMap<string, keyof InstallOptions> = new Map([
  ["set", "setValues"],
  ["setJson", "setJsonValues"],
  ["setString", "setStringValues"],
  ["setFile", "setFileValues"],
  ["setLiteral", "setLiteralValues"],
  ["atomic", "rollbackOnFailure"],
  ["wait", "waitForRollout"],
  ["noHooks", "skipHooks"],
]);

/** Manages Helm releases on one cluster, in the records that helm itself keeps. */
export class Helm {
  readonly #cluster: Cluster;

  /** Nothing is read or dialled before the first call. */
  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /**
   * Installs the chart, or upgrades the release to it, and waits until its objects are ready. With
   * the same chart and values as before, it makes no revision, runs no hook and repairs drift.
   */
  async install(options: InstallOptions): Promise<ReleaseResult> {
    this.#checkOptions(options);
    return install(this.#cluster, options);
  }

  /** Says what `install` would do with the same options, and writes nothing. */
  async plan(options: ReleasePlanOptions): Promise<ReleasePlan> {
    this.#checkOptions(options);
    return plan(this.#cluster, options);
  }

  /** Makes a new revision with the chart, values and objects of an earlier one. */
  async rollback(options: RollbackOptions): Promise<ReleaseResult> {
    this.#checkOptions(options);
    return rollback(this.#cluster, options);
  }

  /**
   * Deletes the release's objects and records, and waits until they are gone. If there is no such
   * release, it emits a warning.
   */
  async uninstall(options: UninstallOptions): Promise<UninstallResult> {
    this.#checkOptions(options);
    return uninstall(this.#cluster, options);
  }

  /** Reads one revision. The result is undefined if there is no such release or revision. */
  async get(options: GetReleaseOptions): Promise<Release | undefined> {
    this.#checkOptions(options);
    return withDeadline(options, async (signal) => {
      const history = await History.read(this.#cluster, ownerFor(options), signal);
      const { revision = history.latest?.number } = options;
      return (await history.load(revision, signal))?.release();
    });
  }

  /** Reads the revisions of a release, oldest first. It is empty if there is no such release. */
  async history(options: ReleaseRef & CallOptions): Promise<ReleaseSummary[]> {
    this.#checkOptions(options);
    return withDeadline(options, async (signal) => {
      const revisions = await readRevisions(this.#cluster, ownerFor(options), signal);
      return revisions.map((revision) => revision.summary());
    });
  }

  /** Reads the latest revision of each release, whatever its status, by namespace and name. */
  async list(options: ListReleasesOptions = {}): Promise<ReleaseSummary[]> {
    this.#checkOptions(options);
    return withDeadline(options, async (signal) => {
      const { namespace } = options;
      if (namespace !== undefined) checkNamespace("namespace", namespace);
      const revisions = await readLatestRevisions(this.#cluster, namespace, signal);
      return revisions.map((revision) => revision.summary());
    });
  }

  #checkOptions(options: object): void {
    refuseMisspeltOptions(options, OPTIONS);
    for (const [key, value] of Object.entries(options)) {
      const meant = OPTION_FOR_FLAG.get(key);
      if (!meant || value === undefined) continue;
      const message = `A release has no option ${key}, so it is ignored. Did you mean ${meant}?`;
      this.#cluster.emit({ type: "warning", message });
    }
  }
}
