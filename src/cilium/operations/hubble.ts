import { layerFromObject, layerToObject, overlay } from "../../helm/values/layer.js";
import { withField } from "../../manifest/with-field.js";
import type { Installation } from "../installation.js";
import { workloadRef } from "../workloads/components.js";
import { operate, type OperationResult, type ReconfigureOptions } from "./operation.js";

/** Options of `Hubble.enable`. */
export interface HubbleOptions extends ReconfigureOptions {
  /** Whether the relay runs. The default is true. */
  readonly relay?: boolean;
  /** Whether the UI runs. By default it stays as it is. */
  readonly ui?: boolean;
  /** More of the chart's `hubble` section, such as `{ relay: { replicas: 2 } }`. */
  readonly values?: Readonly<Record<string, unknown>>;
}

const PARTS = ["relay", "ui"] as const;

/** Turns Hubble's relay and UI on and off. */
export class Hubble {
  readonly #installation: Installation;

  /** @internal */
  constructor(installation: Installation) {
    this.#installation = installation;
  }

  /** Applies the settings first, and then waits for the pods that run with them. */
  enable(options: HubbleOptions = {}): Promise<OperationResult> {
    return operate(this.#installation, options, async (operation) => {
      await operation.edit((config) => ({
        ...config,
        hubble: enabled(config["hubble"] ?? {}, options),
      }));
      await operation.settle(PARTS.map((part) => workloadRef(part, this.#installation.namespace)));
    });
  }

  /** Removes the relay and the UI. The agents go on observing flows. */
  disable(options: ReconfigureOptions = {}): Promise<OperationResult> {
    return operate(this.#installation, options, async (operation) => {
      await operation.edit((config) =>
        PARTS.reduce(
          (result, part) => withField(result, ["hubble", part, "enabled"], false),
          config,
        ),
      );
      await operation.settle();
    });
  }
}

function enabled(stored: unknown, { relay, ui, values = {} }: HubbleOptions): unknown {
  let hubble = layerToObject(overlay(layerFromObject(stored), layerFromObject(values)));
  // The chart's default is on, and it refuses a relay without it.
  if (hubble["enabled"] === false) hubble = { ...hubble, enabled: true };
  hubble = withField(hubble, ["relay", "enabled"], relay ?? true);
  return ui === undefined ? hubble : withField(hubble, ["ui", "enabled"], ui);
}
