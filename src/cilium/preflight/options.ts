import { boolean, type OtherKeys, type Table } from "../../core/internal.js";
import { POST_RENDER_OPTIONS, type PostRenderOptions } from "../../helm/internal.js";
import {
  CILIUM_CALL_HINTS,
  CILIUM_UPGRADE_OPTIONS,
  type CiliumInputs,
  type CiliumRevisionOptions,
  INPUTS,
} from "../options.js";

/** Options of `Cilium.preflight`. It also accepts the other options of the upgrade to come. */
export interface PreflightOptions
  extends
    CiliumInputs,
    PostRenderOptions,
    Pick<CiliumRevisionOptions, "allowDatapathChange" | "allowDowngrade" | "allowSkippedMinor"> {}

/** A pre-flight check that has passed. */
export interface PreflightResult {
  /** The version that was checked. */
  readonly version: string;
  /** How many nodes have pulled the images. If more will have an agent, there is a warning. */
  readonly nodes: number;
  /** The images that they have pulled. */
  readonly images: readonly string[];
  /** False if `preflight.validateCNPs` is off, or the validator's image names another minor version. */
  readonly policiesValidated: boolean;
  /** What deserves a look. */
  readonly warnings: readonly string[];
}

export const PREFLIGHT_OPTIONS: Table<PreflightOptions> = {
  ...INPUTS,
  ...POST_RENDER_OPTIONS,
  allowDatapathChange: boolean,
  allowDowngrade: boolean,
  allowSkippedMinor: boolean,
};

export const BESIDE_PREFLIGHT: OtherKeys = {
  siblings: CILIUM_UPGRADE_OPTIONS,
  hints: CILIUM_CALL_HINTS,
};
