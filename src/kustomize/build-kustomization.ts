import { resolve } from "node:path";
import {
  CALL_OPTIONS,
  callback,
  type CallOptions,
  didYouMean,
  type KubeObject,
  nonEmptyString,
  oneOf,
  optionError,
  parseOptions,
  type Table,
  untilAborted,
  withDeadline,
} from "../core/internal.js";
import { DECRYPT_OPTIONS, type DecryptOptions, SopsReader } from "../manifest/internal.js";
import { accumulate } from "./accumulate.js";
import { Build } from "./build.js";
import { finish } from "./finish/finish.js";
import { Disk } from "./load/disk.js";
import { loadTree } from "./load/tree.js";

/** Options of `buildKustomization`. */
export interface KustomizeOptions extends CallOptions, DecryptOptions {
  /** What a relative path starts from. The default is the working directory. */
  readonly cwd?: string;
  /**
   * With `"none"`, a kustomization may name files outside its folder, and so read any file that
   * this process can. The default is `"rootOnly"`.
   */
  readonly loadRestrictions?: "rootOnly" | "none";
  /** Hears of what is odd but not wrong, such as a patch that matches nothing. */
  readonly onWarning?: (message: string) => void;
}

const OPTIONS: Table<KustomizeOptions> = {
  ...CALL_OPTIONS,
  ...DECRYPT_OPTIONS,
  cwd: nonEmptyString,
  loadRestrictions: oneOf(["rootOnly", "none"]),
  onWarning: callback(),
};

const NO_PLUGINS = "Only the builtin plugins exist. Edit the objects that the build returns.";

const HINTS: Readonly<Record<string, string>> = {
  loadRestrictor: didYouMean("loadRestrictions"),
  enableHelm: "helmCharts are always rendered, and need no helm binary.",
  enableAlphaPlugins: NO_PLUGINS,
  enableExec: NO_PLUGINS,
  reorder: "Set sortOptions in the kustomization.",
  namespace: "Set namespace in the kustomization, or pass it to apply.",
  timeout: didYouMean("timeoutMs"),
};

/**
 * Builds the kustomization in a folder, and gives the objects of `kustomize build` in its order.
 * Each object remembers its file and line. No program is run, and no remote base is fetched.
 *
 * @throws `INVALID_KUSTOMIZATION`, which names the kustomization and the entry at fault.
 */
export async function buildKustomization(
  folder: string,
  options: KustomizeOptions = {},
): Promise<KubeObject[]> {
  const call = parseOptions("buildKustomization", options, OPTIONS, { hints: HINTS });
  // An empty path is usually an unset variable, and would mean the working directory.
  if (typeof folder !== "string" || folder === "" || folder.includes("\n")) {
    throw optionError("buildKustomization takes the path of one folder.");
  }
  return withDeadline(call, async (signal) => {
    const sops = new SopsReader(call, signal);
    const build = new Build(signal, sops.values, call.onWarning);
    try {
      const disk = new Disk({ ...call, folder, cwd: resolve(call.cwd ?? ""), sops, signal });
      const objects = await untilAborted(buildFrom(disk, build), signal);
      return objects.map(sops.values.mark);
    } catch (error) {
      throw sops.values.maskError(error);
    }
  });
}

async function buildFrom(disk: Disk, build: Build): Promise<KubeObject[]> {
  const tree = await loadTree(disk, build);
  return finish(await accumulate(tree, build), tree, build);
}
