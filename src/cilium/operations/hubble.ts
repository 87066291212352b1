import {
  boolean,
  optionError,
  parseOptions,
  type Parser,
  type Table,
} from "../../core/internal.js";
import { layerFromObject, layerToObject, overlay, VALUES_OPTIONS } from "../../helm/internal.js";
import type { Installation } from "../lifecycle/current.js";
import { mapAt, settingAt, type Values, withSettings } from "../values/tree.js";
import { workloadRef } from "../workloads/components.js";
import {
  BESIDE_OPERATION,
  operate,
  type OperationResult,
  RECONFIGURE_OPTIONS,
  type ReconfigureOptions,
} from "./operation.js";

/** Options of `Hubble.enable`. */
export interface HubbleOptions extends ReconfigureOptions {
  /** Whether the relay runs. The default is true. */
  readonly relay?: boolean;
  /** Whether the UI runs. By default it stays as it is. */
  readonly ui?: boolean;
  /** More of the chart's `hubble` section, such as `{ relay: { replicas: 2 } }`. */
  readonly values?: Readonly<Record<string, unknown>>;
}

const HUBBLE_OPTIONS: Table<HubbleOptions> = {
  ...RECONFIGURE_OPTIONS,
  relay: boolean,
  ui: boolean,
  values: VALUES_OPTIONS.values as Parser<Readonly<Record<string, unknown>>>,
};

const PARTS = ["relay", "ui"] as const;

/** Turns Hubble's relay and UI on and off. */
export class Hubble {
  readonly #installation: Installation;

  /** @internal */
  constructor(installation: Installation) {
    this.#installation = installation;
  }

  /** Applies the settings first, and then waits for the pods that run with them. */
  async enable(options: HubbleOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("hubble.enable", options, HUBBLE_OPTIONS, BESIDE_OPERATION);
    refuseContradictions(parsed);
    return operate(this.#installation, parsed, async (operation) => {
      const hubble = layerToObject(layerFromObject(parsed.values));
      await operation.edit(
        (config) => ({ ...config, hubble: enabled(mapAt(config, "hubble"), parsed) }),
        { stated: parsed.values && { hubble } },
      );
      await operation.waitForRollout(
        PARTS.map((part) => workloadRef(part, this.#installation.namespace)),
      );
    });
  }

  /** Removes the relay and the UI. The agents go on observing flows. */
  async disable(options: ReconfigureOptions = {}): Promise<OperationResult> {
    const parsed = parseOptions("hubble.disable", options, RECONFIGURE_OPTIONS, BESIDE_OPERATION);
    return operate(this.#installation, parsed, async (operation) => {
      await operation.edit((config) =>
        withSettings(config, { "hubble.relay.enabled": false, "hubble.ui.enabled": false }),
      );
      await operation.waitForRollout();
    });
  }
}

function refuseContradictions({ relay, ui, values = {} }: HubbleOptions): void {
  const switches = { enabled: true, "relay.enabled": relay, "ui.enabled": ui };
  for (const [path, meant] of Object.entries(switches)) {
    const given = settingAt(values, path);
    if (meant === undefined || given !== !meant) continue;
    const message = `hubble.enable would set ${path} to ${meant}, but its values say ${given}. Leave one out.`;
    throw optionError(message);
  }
}

function enabled(stored: Values, { relay, ui, values = {} }: HubbleOptions): Values {
  const hubble = layerToObject(overlay(layerFromObject(stored), layerFromObject(values)));
  return withSettings(hubble, {
    // The chart's default is on, and it refuses a relay without it.
    ...(hubble["enabled"] === false && { enabled: true }),
    "relay.enabled": relay ?? settingAt(values, "relay.enabled") ?? true,
    ...(ui !== undefined && { "ui.enabled": ui }),
  });
}
