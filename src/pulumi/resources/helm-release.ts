import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import { printable, without } from "../../core/internal.js";
import {
  INSTALL_HINTS,
  INSTALL_OPTIONS,
  type InstallOptions,
  loadChart,
  readRelease,
  releaseOwner,
  type ReleaseResult,
  releaseStep,
  releaseRemoval,
  RENDER_OPTIONS,
  renderChart,
  UNINSTALL_OPTIONS,
} from "../../helm/internal.js";
import { refOf } from "../../manifest/internal.js";
import {
  RESOURCE_DECRYPT_OPTIONS,
  type ResourceDecryptOptions,
  withDecrypt,
} from "../inputs/decrypt.js";
import {
  type Inputs,
  parseFor,
  RESOURCE_OPTIONS,
  type ResourceWriteOptions,
} from "../inputs/options.js";
import {
  type OutputFields,
  OUTPUTS_OPTION,
  type OutputValues,
  outputValues,
} from "../inputs/outputs.js";
import { registration } from "../inputs/register.js";
import { JSON_TEXT } from "../inputs/wire.js";
import { type Adapter, contextNamespace, type NamespacedName } from "../provider/adapter.js";
import { lossIn, type PlainChartSource, RELEASE_ADAPTER, RELEASE_FORMS } from "./release.js";

/** What {@link HelmRelease} takes, as plain data. */
export interface HelmReleaseOptions
  extends
    ResourceWriteOptions,
    ResourceDecryptOptions,
    Omit<
      InstallOptions,
      keyof ResourceWriteOptions | "signal" | "chart" | "decrypt" | "postRender"
    > {
  /** The release's name. That of the resource is not used, so that it is free to change. */
  readonly name: string;
  /** The chart. Pin its version, or a newer one is found only when something else changes. */
  readonly chart: PlainChartSource;
}

/** The arguments of {@link HelmRelease}. */
export type HelmReleaseArgs<Fields extends OutputFields = OutputFields> =
  Inputs<HelmReleaseOptions> & {
    /** Live fields to wait for and read, by the names that they get in `outputs`. */
    readonly outputs?: Fields;
  };

/** A Helm release, which the real helm can read and upgrade too. */
export class HelmRelease<const Fields extends OutputFields = OutputFields> extends CustomResource {
  /** The revision that was deployed. */
  declare readonly revision: Output<number>;
  /** The rendered NOTES.txt. It is a secret, since charts print passwords there. */
  declare readonly notes: Output<string>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;
  /** The live fields that the option `outputs` names. */
  declare readonly outputs: OutputValues<Fields>;

  constructor(name: string, args: HelmReleaseArgs<Fields>, options?: CustomResourceOptions) {
    super(...registration(helmReleaseAdapter, name, args, options));
    this.outputs = outputValues(this, args.outputs);
  }
}

export const helmReleaseAdapter: Adapter<HelmReleaseOptions, NamespacedName, ReleaseResult> = {
  ...RELEASE_ADAPTER,
  kind: "HelmRelease",
  table: {
    ...RESOURCE_OPTIONS,
    ...OUTPUTS_OPTION,
    ...RESOURCE_DECRYPT_OPTIONS,
    ...without(INSTALL_OPTIONS, "decrypt", "postRender", "signal"),
  },
  hints: INSTALL_HINTS,
  forms: { ...RELEASE_FORMS, labels: JSON_TEXT },
  outputs: ["revision", "notes"],
  secretOutputs: ["notes"],

  async knownObjects(options, unknown) {
    if (!unknown.every((key) => key in RESOURCE_OPTIONS)) return [];
    const { crds, objects } = await renderChart(parseFor(RENDER_OPTIONS, withDecrypt(options)));
    return [...(options.skipCrds ? [] : crds), ...objects].map((object) => refOf(object));
  },
  async locate(run, { options }) {
    const { name, namespace } = await releaseOwner(run, options);
    return { name, namespace };
  },
  movedBy: ({ name, namespace }, target) => [
    ...(name === target.name ? [] : ["name"]),
    ...((namespace ?? target.namespace) === target.namespace ? [] : ["namespace"]),
  ],
  keptNamespace: ({ name, namespace }) => ({ subject: `The release ${name}`, namespace }),
  async findHarm(run, job) {
    const { options, target } = job;
    const chart = await loadChart(options.chart, { signal: run.signal });
    const installed = (await readRelease(run, target))?.chart.name;
    if (installed !== undefined && installed !== chart.metadata.name) {
      return `put another chart in place of ${printable(installed)} in the ${RELEASE_ADAPTER.nameIfForeign(job)}`;
    }
    const parsed = parseFor(INSTALL_OPTIONS, { ...withDecrypt(options), ...target, chart });
    return lossIn(await releaseStep(parsed).plan(run));
  },

  async step(run, { options, target }) {
    // Given no namespace, Helm marks a record in `default` as this context's, so it blocks no other.
    const isContexts =
      target.namespace === "default" && (await contextNamespace(run)) === "default";
    return releaseStep(
      parseFor(INSTALL_OPTIONS, { ...withDecrypt(options), ...(!isContexts && target) }),
    );
  },
  outputsOf: ({ revision, notes }) => ({ revision, notes }),
  destroy: (run, { options, target }) =>
    releaseRemoval(parseFor(UNINSTALL_OPTIONS, { ...withDecrypt(options), ...target })).destroy(
      run,
    ),
};
