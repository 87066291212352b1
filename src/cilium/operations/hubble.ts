import {
  boolean,
  CALL_OPTIONS,
  KubewrightError,
  optionError,
  parseOptions,
  type Parser,
  type Table,
  wholeNumber,
} from "../../core/internal.js";
import { layerFromObject, layerToObject, overlay, VALUES_OPTIONS } from "../../helm/internal.js";
import { formatRef, listAt, numberAt } from "../../manifest/internal.js";
import type { PortForward, PortForwardOptions } from "../../pods/internal.js";
import type { Installation } from "../lifecycle/current.js";
import { CILIUM_CALL_HINTS } from "../options.js";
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

/** Options of `Hubble.portForward`. The hubble command looks for the relay on `localPort` 4245. */
export interface HubbleForwardOptions extends PortForwardOptions {
  /** Leads to the UI in place of the relay. */
  readonly ui?: boolean;
}

const HUBBLE_FORWARD_OPTIONS: Table<HubbleForwardOptions> = {
  ...CALL_OPTIONS,
  localPort: wholeNumber(0),
  ui: boolean,
};

const PARTS = ["relay", "ui"] as const;

/** Turns Hubble's relay and UI on and off, and reaches them. */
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

  /** Opens a port on 127.0.0.1 that leads to the relay, or to the UI, until it is closed. */
  async portForward(options: HubbleForwardOptions = {}): Promise<PortForward> {
    const { ui, ...forward } = parseOptions("hubble.portForward", options, HUBBLE_FORWARD_OPTIONS, {
      hints: CILIUM_CALL_HINTS,
    });
    const { cluster, namespace } = this.#installation;
    const ref = {
      apiVersion: "v1",
      kind: "Service",
      name: ui ? "hubble-ui" : "hubble-relay",
      namespace,
    };
    const service = await cluster.get(ref, {
      signal: forward.signal,
      timeoutMs: forward.timeoutMs,
    });
    // The relay's port depends on whether it has TLS.
    const port = numberAt(listAt(service, "spec", "ports")[0], "port");
    if (port !== undefined) return cluster.portForward(ref, port, forward);
    const remedy = ui ? "hubble.enable({ ui: true })" : "hubble.enable()";
    throw new KubewrightError(
      "NOT_FOUND",
      `${formatRef(ref)} does not exist. Call ${remedy} first.`,
      { ref },
    );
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
