import { hasCode, KubewrightError } from "../core/internal.js";
import { formatOwner, type Owner } from "./ownership.js";
import type { Run } from "./run.js";

/** How to look for the record of a set or a release. */
export interface RecordSearch {
  /** The option that names the record's namespace. */
  readonly option: string;
  readonly existsIn: (namespace: string) => Promise<boolean>;
  /** Whether `default` has a record that version 0.1 may have left for a call from `context`. */
  readonly isLeftInDefault: (context: string) => Promise<boolean>;
}

/**
 * The owner of a call that names no namespace. Its record lives with its objects, in the context's
 * namespace. Version 0.1 kept it in `default`, and a second record would split the objects.
 */
export async function ownerInContext(
  { cluster, signal }: Pick<Run, "cluster" | "signal">,
  { type, name }: Omit<Owner, "namespace">,
  search: RecordSearch,
): Promise<Owner> {
  const namespace = (await cluster.connection(signal)).namespace ?? "default";
  const owner = { type, name, namespace };
  if (namespace === "default" || (await search.existsIn(namespace))) return owner;
  try {
    if (!(await search.isLeftInDefault(namespace))) return owner;
  } catch (error) {
    // A user who may not look there cannot have left it.
    if (hasCode(error, "FORBIDDEN")) return owner;
    throw error;
  }
  const { option } = search;
  throw new KubewrightError(
    "INVALID_OPTION",
    `There is no ${formatOwner(owner)}, but there is a ${formatOwner({ ...owner, namespace: "default" })}, ` +
      `which kubewright 0.1 may have made for this call. Pass ${option}: "default" to go on with ` +
      `that one, or ${option}: ${JSON.stringify(namespace)} for a separate one.`,
  );
}
