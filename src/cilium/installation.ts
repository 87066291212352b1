import { type Run, withRun } from "../apply/internal.js";
import type { Cluster } from "../cluster.js";
import type { Change } from "../core/internal.js";
import { gatherFacts } from "./detect/cluster-facts.js";
import { withoutOverruled } from "./guards/switching.js";
import type { EditOptions } from "./lifecycle/proposal.js";
import { readStanding, type Site, type Standing } from "./lifecycle/standing.js";
import { editCilium } from "./lifecycle/step.js";
import { detectFlavor, type Flavor } from "./values/flavor.js";
import { recall } from "./values/memory.js";
import type { Values } from "./values/tree.js";

/** What the newest revision of the release holds. */
export interface Installed {
  /** The chart's version, such as `1.19.6`. */
  readonly version: string;
  readonly revision: number;
  /** Helm's word, such as `deployed` or `failed`. */
  readonly status: string;
  /** The stored values, without the chart's defaults. They may hold secrets. */
  readonly config: Record<string, unknown>;
  /** As the install recorded it. For a release that another tool made, as detected now. */
  readonly flavor: Flavor;
}

/** Maps a copy of the stored values, which it may edit, to the new ones. It may throw. */
export type Edit = (
  config: Record<string, unknown>,
  installed: Installed,
) => Record<string, unknown>;

/** What an operation says about its edit. */
export interface EditIntent {
  /** The values that the caller named. Only these can switch a protection off. */
  readonly stated?: Values;
  /** Rolls the pods whose configuration changes. On by default. */
  readonly restart?: boolean;
  /** Whether the operation goes on to restart the agents itself. */
  readonly isRestartOwed?: boolean;
}

/** One Cilium release, as the operations see it. */
export class Installation implements Site {
  constructor(
    readonly cluster: Cluster,
    readonly namespace: string,
    readonly release: string,
  ) {}

  /** The same release as one call sees it, so that its warnings reach the call's result. */
  within({ cluster }: Run): Installation {
    return new Installation(cluster, this.namespace, this.release);
  }

  /** Undefined if Cilium is not installed. */
  async read(signal: AbortSignal): Promise<Installed | undefined> {
    const standing = await readStanding(this, signal);
    return standing && this.#describe(standing, signal);
  }

  /**
   * An upgrade with the stored chart, which makes no revision if nothing changes. What it sets
   * survives an `install` that does not state it.
   */
  edit(change: Edit, options: EditOptions = {}): Promise<{ changes: readonly Change[] }> {
    return withRun(this.cluster, options, (run) =>
      editCilium(run, this, options, async (current) => {
        const config = structuredClone(withoutOverruled(current.config, options.stated ?? {}));
        return change(config, await this.#describe(current, run.signal));
      }),
    );
  }

  async #describe(standing: Standing, signal: AbortSignal): Promise<Installed> {
    const { version, config, revision } = standing;
    const { revision: number, status } = revision.summary();
    const flavor = recall(standing).flavor ?? (await this.#detectFlavor(signal));
    return { version, revision: number, status, config, flavor };
  }

  /** A fact that may not be read leaves the flavor unknown, for which nothing is assumed. */
  async #detectFlavor(signal: AbortSignal): Promise<Flavor> {
    const irrelevant = { kubeProxy: true, apiEndpoint: null };
    const { facts } = await gatherFacts(this.cluster, irrelevant, signal);
    return detectFlavor((name) => facts[name])[0];
  }
}
