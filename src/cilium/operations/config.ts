import { sendPatch } from "../../apply/internal.js";
import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  isRecord,
  type KubeObject,
  KubewrightError,
  optionError,
  parseOptions,
  type Table,
} from "../../core/internal.js";
import { fieldAt, formatRef, withField } from "../../manifest/internal.js";
import { checkTransition } from "../guards/checks.js";
import { setupOf } from "../guards/setup.js";
import type { Installation } from "../lifecycle/current.js";
import { CILIUM_CALL_HINTS } from "../options.js";
import type { Values } from "../values/tree.js";
import { configRef } from "../workloads/components.js";
import {
  isRestartDue,
  keyRemovalPatch,
  readersOfConfig,
  restart,
  restartDuePatch,
  settingsOf,
  withoutKeys,
} from "../workloads/config-map.js";
import { readInstalled } from "./installed.js";
import {
  BESIDE_OPERATION,
  operate,
  type Operation,
  OPERATION_OPTIONS,
  type OperationOptions,
  type OperationResult,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
} from "./operation.js";

/** Options of `Config.set` and `Config.delete`. */
export interface ConfigOptions extends ReconfigureOptions {
  /** Rolls the operator and the agents if the configuration has changed. On by default. */
  readonly restart?: boolean;
}

const CONFIG_OPTIONS: Table<ConfigOptions> = { ...RECONFIGURE_OPTIONS, restart: boolean };

/**
 * Reads and edits the agents' settings in the ConfigMap `cilium-config`. An edit is stored in the
 * release, under `extraConfig`, so later installs keep it and the ConfigMap has only one manager.
 */
export class Config {
  readonly #installation: Installation;

  /** @internal */
  constructor(installation: Installation) {
    this.#installation = installation;
  }

  /** All settings. Throws `NOT_FOUND` if Cilium is not installed. */
  async view(options: CallOptions = {}): Promise<Record<string, string>> {
    const parsed = parseOptions("config.view", options, CALL_OPTIONS, { hints: CILIUM_CALL_HINTS });
    return { ...settingsOf(await this.#read(parsed)) };
  }

  /** Sets one key. It overrides the chart's value until it is deleted. */
  set(key: string, value: string, options?: ConfigOptions): Promise<OperationResult>;
  /** Sets several keys, with one restart. */
  set(entries: Readonly<Record<string, string>>, options?: ConfigOptions): Promise<OperationResult>;
  async set(first: unknown, second?: unknown, third?: unknown): Promise<OperationResult> {
    if (isRecord(first) && third !== undefined) {
      throw optionError("config.set takes its options straight after a map of entries.");
    }
    const options = parseOptions(
      "config.set",
      isRecord(first) ? second : third,
      CONFIG_OPTIONS,
      BESIDE_OPERATION,
    );
    const entries = checkEntries(isRecord(first) ? Object.entries(first) : [[first, second]]);
    return operate(this.#installation, options, async (operation) => {
      await operation.edit((config) => withOverrides(config, entries), {
        restart: options.restart,
        stated: { extraConfig: Object.fromEntries(entries) },
      });
      if (options.restart === false) return;
      await operation.waitForRollout(readersOfConfig(this.#installation.namespace));
    });
  }

  /**
   * Removes keys, if they are there. One that the chart renders comes back, with the chart's value,
   * at the next change to the release.
   */
  async delete(
    keys: string | readonly string[],
    options: ConfigOptions = {},
  ): Promise<OperationResult> {
    const parsed = parseOptions("config.delete", options, CONFIG_OPTIONS, BESIDE_OPERATION);
    const names = [keys].flat().map(checkKey);
    return operate(this.#installation, parsed, async (operation) => {
      const { run, dryRun } = operation;
      const { signal } = run;
      const [live, stored] = await Promise.all([
        this.#read({ signal }),
        readInstalled(operation.installation, signal),
      ]);
      const [settings, values = {}] = [settingsOf(live), stored?.config];
      const stated = { extraConfig: Object.fromEntries(names.map((key) => [key, null])) };
      const before = setupOf(settings, values);
      const after = setupOf(withoutKeys(settings, names), values);
      await checkTransition(run, { before, after, stated }, parsed);

      const isPresent = names.some((key) => Object.hasOwn(settings, key));
      const restarts = parsed.restart !== false;
      const hasOverride = names.some((key) => fieldAt(values, ["extraConfig", key]) !== undefined);
      const isUnfinished = /^(failed|pending-)/.test(stored?.status ?? "");
      // Otherwise no revision is made, since it would bring back the keys that were deleted earlier.
      const edits = hasOverride || isUnfinished;
      if (edits) {
        const removals = names.map((key) => [key, undefined] as const);
        const intent = { stated, restart: false, isRestartOwed: restarts };
        await operation.edit((config) => withOverrides(config, removals), intent);
      } else if (isPresent && restarts && !dryRun) {
        await sendPatch(run, restartDuePatch(live, true));
      }
      if (isPresent || edits) await this.#removeFromConfigMap(operation, names);
      if (restarts && (isPresent || edits || isRestartDue(live))) await this.#restart(operation);
    });
  }

  /** Rolls the operator and the agents, so that they read the settings again. */
  async restart(options: OperationOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("config.restart", options, OPERATION_OPTIONS, BESIDE_OPERATION);
    return operate(this.#installation, parsed, (operation) => this.#restart(operation));
  }

  async #read({ signal, timeoutMs }: CallOptions): Promise<KubeObject> {
    const { cluster, namespace } = this.#installation;
    const ref = configRef(namespace);
    const configMap = await cluster.get(ref, { signal, timeoutMs });
    if (configMap) return configMap;
    const message = `There is no ${formatRef(ref)}. Install Cilium, or name the namespace that it is in.`;
    throw new KubewrightError("NOT_FOUND", message, { ref });
  }

  async #restart({ run, dryRun, changes }: Operation): Promise<void> {
    const live = await this.#read({ signal: run.signal });
    changes.push(
      ...(await restart(run, readersOfConfig(this.#installation.namespace), { dryRun })),
    );
    if (!dryRun && isRestartDue(live)) await sendPatch(run, restartDuePatch(live, false));
  }

  async #removeFromConfigMap(operation: Operation, keys: readonly string[]): Promise<void> {
    const { run, dryRun } = operation;
    const live = await this.#read({ signal: run.signal });
    const left = keys.filter((key) => Object.hasOwn(settingsOf(live), key));
    const patch = keyRemovalPatch(live, left);
    if (!patch) return;
    if (!dryRun) await sendPatch(run, patch);
    operation.changes.push(patch.change);
    operation.warn(
      `If the chart renders ${left.join(", ")}, its value returns at the next change to the release. Use config.set for a lasting one.`,
      configRef(this.#installation.namespace),
    );
  }
}

function withOverrides(config: Values, entries: readonly (readonly [string, unknown])[]): Values {
  return entries.reduce((all, [key, value]) => withField(all, ["extraConfig", key], value), config);
}

function checkKey(key: unknown): string {
  if (typeof key === "string" && /^(?!\.$|\.\.)[-.\w]{1,253}$/.test(key)) return key;
  throw optionError(
    `${JSON.stringify(key)} cannot be a key of cilium-config. Use 1 to 253 letters, digits, dashes, dots and underscores.`,
  );
}

function checkEntries(given: readonly (readonly [unknown, unknown])[]): [string, string][] {
  if (given.length === 0) {
    const message =
      "config.set was given no entry. Pass a key and a value, or a plain object of them.";
    throw optionError(message);
  }
  return given.map(([name, value]) => {
    const key = checkKey(name);
    if (typeof value === "string") return [key, value];
    const message = `The value of ${key} must be a string, such as "true" or "30", but its type is ${typeof value}.`;
    throw optionError(message);
  });
}
