import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import {
  checkSpelling,
  CILIUM_INSTALL_HINTS,
  CILIUM_INSTALL_OPTIONS,
  CILIUM_OPTIONS,
  CILIUM_UNINSTALL_OPTIONS,
  type CiliumInstallOptions,
  type CiliumOptions,
  type CiliumResult,
  ciliumStep,
  releaseOf,
} from "../../cilium/internal.js";
import { didYouMean, type Table, without } from "../../core/internal.js";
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
import type { Adapter, NamespacedName } from "../provider/adapter.js";
import {
  lossIn,
  type PlainChartSource,
  readLocalChart,
  RELEASE_ADAPTER,
  RELEASE_FORMS,
  suppliedValues,
} from "./release.js";

/** What {@link CiliumInstall} takes, as plain data. */
export interface CiliumResourceOptions
  extends
    ResourceWriteOptions,
    ResourceDecryptOptions,
    CiliumOptions,
    Omit<
      CiliumInstallOptions,
      keyof ResourceWriteOptions | "signal" | "chart" | "cloudCommand" | "decrypt" | "postRender"
    > {
  /** A mirror, a registry or a path. The default is the installed chart, or Cilium's repository. */
  readonly chart?: PlainChartSource;
}

/** The arguments of {@link CiliumInstall}. */
export type CiliumInstallArgs<Fields extends OutputFields = OutputFields> =
  Inputs<CiliumResourceOptions> & {
    /** Live fields to wait for and read, by the names that they get in `outputs`. */
    readonly outputs?: Fields;
  };

/** Cilium, with the values that suit the cluster. Deleting it takes the pods' network away. */
export class CiliumInstall<
  const Fields extends OutputFields = OutputFields,
> extends CustomResource {
  /** The version of the chart that was deployed. */
  declare readonly installedVersion: Output<string>;
  /** The release's revision when it was last deployed by this resource. */
  declare readonly revision: Output<number>;
  /** Whether pods were left with an old configuration. */
  declare readonly restartNeeded: Output<boolean>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;
  /** The live fields that the option `outputs` names. */
  declare readonly outputs: OutputValues<Fields>;

  constructor(name: string, args: CiliumInstallArgs<Fields>, options?: CustomResourceOptions) {
    super(...registration(ciliumInstallAdapter, name, args, options));
    this.outputs = outputValues(this, args.outputs);
  }
}

/** A resource also takes the options of `Cilium`'s constructor. */
export const RELEASE_NAME_HINTS: Readonly<Record<string, string>> = {
  ns: didYouMean("namespace"),
  name: didYouMean("release"),
  releaseName: didYouMean("release"),
  helmReleaseName: didYouMean("release"),
};

const INSTALL: Table<CiliumOptions & CiliumInstallOptions> = {
  ...CILIUM_OPTIONS,
  ...CILIUM_INSTALL_OPTIONS,
};

const UNINSTALL: Table<CiliumOptions> = { ...CILIUM_OPTIONS, ...CILIUM_UNINSTALL_OPTIONS };

export const ciliumInstallAdapter: Adapter<CiliumResourceOptions, NamespacedName, CiliumResult> = {
  ...RELEASE_ADAPTER,
  kind: "CiliumInstall",
  table: {
    ...RESOURCE_OPTIONS,
    ...OUTPUTS_OPTION,
    ...RESOURCE_DECRYPT_OPTIONS,
    ...without(INSTALL, "decrypt", "postRender", "signal", "cloudCommand"),
  },
  hints: { ...CILIUM_INSTALL_HINTS, ...RELEASE_NAME_HINTS },
  forms: { ...RELEASE_FORMS, facts: JSON_TEXT },
  outputs: ["installedVersion", "revision", "restartNeeded"],

  checks: (options) => ({ ...RELEASE_ADAPTER.checks(options), values: () => checkValues(options) }),
  locate: (_run, { options }) => releaseOf(options),
  movedBy: releaseMovedBy,
  findHarm: async (run, { options }) =>
    lossIn(await ciliumStep(parseFor(INSTALL, withDecrypt(options))).plan(run)),

  step: (_run, { options }) => ciliumStep(parseFor(INSTALL, withDecrypt(options))),
  outputsOf: ({ version, revision, restartNeeded }) => ({
    installedVersion: version,
    revision,
    restartNeeded,
  }),
  destroy: (run, { options }) => ciliumStep(parseFor(UNINSTALL, options)).destroy(run),
};

export function releaseMovedBy(options: CiliumOptions, target: NamespacedName): string[] {
  const { name, namespace } = releaseOf(options);
  return [
    ...(name === target.name ? [] : ["release"]),
    ...(namespace === target.namespace ? [] : ["namespace"]),
  ];
}

async function checkValues(options: Partial<CiliumResourceOptions>): Promise<void> {
  const values = await suppliedValues(options);
  // A chart that cannot be read fails a check of its own.
  const chart = await readLocalChart(options).catch(() => undefined);
  if (chart?.metadata.name === "cilium") checkSpelling(values, chart);
}
