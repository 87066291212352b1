import type { Change } from "../../core/change.js";
import type { CallOptions } from "../../core/deadline.js";
import { KubewrightError } from "../../core/error.js";
import { isRecord } from "../../core/object.js";
import { boolean, CALL_OPTIONS, parseOptions, type Table } from "../../core/options.js";
import { fieldAt, formatFieldPath } from "../../manifest/field-path.js";
import { formatRef, identityOf } from "../../manifest/ref.js";
import { withField } from "../../manifest/with-field.js";
import type { Installation } from "../installation.js";
import { CILIUM_CALL_HINTS } from "../options.js";
import { configRef } from "../workloads/components.js";
import { readersOfConfig, restart } from "../workloads/restart.js";
import {
  BESIDE_OPERATION,
  isWrite,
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
    const settings = await readSettings(this.#installation, parsed);
    if (settings) return settings;
    const ref = configRef(this.#installation.namespace);
    const message = `There is no ${formatRef(ref)}. Install Cilium, or name the namespace that it is in.`;
    throw new KubewrightError("NOT_FOUND", message, { ref });
  }

  /** Sets one key. It overrides the chart's value until it is deleted. */
  set(key: string, value: string, options?: ConfigOptions): Promise<OperationResult>;
  /** Sets several keys, with one restart. */
  set(entries: Readonly<Record<string, string>>, options?: ConfigOptions): Promise<OperationResult>;
  async set(first: unknown, second?: unknown, third?: unknown): Promise<OperationResult> {
    if (isRecord(first) && third !== undefined) {
      const message = "config.set takes its options straight after a map of entries.";
      throw new KubewrightError("INVALID_OPTION", message);
    }
    const options = parseOptions(
      "config.set",
      isRecord(first) ? second : third,
      CONFIG_OPTIONS,
      BESIDE_OPERATION,
    );
    const entries = checkEntries(isRecord(first) ? Object.entries(first) : [[first, second]]);
    return operate(this.#installation, options, async (operation) => {
      await operation.edit(
        (config) =>
          entries.reduce(
            (all, [key, value]) => withField(all, ["extraConfig", key], value),
            config,
          ),
        { restart: options.restart },
      );
      if (options.restart === false) return;
      await operation.settle(readersOfConfig(this.#installation.namespace));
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
      const before = await this.view({ signal: operation.run.signal });
      const present = names.filter((key) => Object.hasOwn(before, key));
      const stored = await this.#installation.read(operation.run.signal);
      // Without an override to drop, an upgrade would only bring back the keys deleted earlier.
      if (names.some((key) => fieldAt(stored?.config, ["extraConfig", key]) !== undefined)) {
        await operation.edit(
          (config) =>
            names.reduce((all, key) => withField(all, ["extraConfig", key], undefined), config),
          { restart: false },
        );
      }
      if (present.length > 0) await this.#removeFromConfigMap(operation, present);
      const configMap = identityOf(configRef(this.#installation.namespace));
      const hasChanged = operation.changes.some(
        (change) => isWrite(change) && identityOf(change.ref) === configMap,
      );
      if (hasChanged && parsed.restart !== false) await this.#restart(operation);
    });
  }

  /** Rolls the operator and the agents, so that they read the settings again. */
  async restart(options: OperationOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("config.restart", options, OPERATION_OPTIONS, BESIDE_OPERATION);
    return operate(this.#installation, parsed, async (operation) => {
      await this.view({ signal: operation.run.signal });
      await this.#restart(operation);
    });
  }

  async #restart({ run, dryRun, changes }: Operation): Promise<void> {
    changes.push(
      ...(await restart(run, readersOfConfig(this.#installation.namespace), { dryRun })),
    );
  }

  /** No value makes the chart leave a key out. Nobody holds a removed field, so none conflicts. */
  async #removeFromConfigMap(operation: Operation, keys: readonly string[]): Promise<void> {
    const { run, dryRun } = operation;
    const ref = configRef(this.#installation.namespace);
    const settings = await this.view({ signal: run.signal });
    const left = keys.filter((key) => Object.hasOwn(settings, key));
    if (left.length === 0) return;
    const fields = left.map((key) => ({
      path: formatFieldPath(["data", key]),
      before: settings[key],
    }));
    const change: Change = { action: "update", ref, fields };
    if (!dryRun) {
      const data = Object.fromEntries(left.map((key) => [key, null]));
      await run.cluster.patch(ref, { data }, { signal: run.signal });
      run.record(change);
      operation.warn(
        `If the chart renders ${left.join(", ")}, its value returns at the next change to the release. Use config.set for a lasting one.`,
        ref,
      );
    }
    operation.changes.push(change);
  }
}

/** Undefined if there is no ConfigMap. */
export async function readSettings(
  { cluster, namespace }: Installation,
  { signal, timeoutMs }: CallOptions,
): Promise<Record<string, string> | undefined> {
  const configMap = await cluster.get(configRef(namespace), { signal, timeoutMs });
  return configMap && ((fieldAt(configMap, ["data"]) ?? {}) as Record<string, string>);
}

function checkKey(key: unknown): string {
  if (typeof key === "string" && /^(?!\.$|\.\.)[-.\w]{1,253}$/.test(key)) return key;
  throw new KubewrightError(
    "INVALID_OPTION",
    `${JSON.stringify(key)} cannot be a key of cilium-config. Use 1 to 253 letters, digits, dashes, dots and underscores.`,
  );
}

function checkEntries(given: readonly (readonly [unknown, unknown])[]): [string, string][] {
  if (given.length > 0) return given.map(([key, value]) => checkEntry(checkKey(key), value));
  const message =
    "config.set was given no entry. Pass a key and a value, or a plain object of them.";
  throw new KubewrightError("INVALID_OPTION", message);
}

function checkEntry(key: string, value: unknown): [string, string] {
  if (typeof value === "string") return [key, value];
  throw new KubewrightError(
    "INVALID_OPTION",
    `The value of ${key} must be a string, such as "true" or "30", but its type is ${typeof value}.`,
  );
}
