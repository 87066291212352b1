import { type AnyTable, asGiven, parseOptions } from "../../core/internal.js";
import { RESOURCE_HINTS } from "../options.js";
import type { Signature } from "./adapter.js";

/** Reads no value, since any may be an Output. */
export function refuseOtherKeys({ kind, table, hints }: Signature, given: unknown): void {
  const keys: AnyTable = Object.fromEntries(Object.keys(table).map((key) => [key, asGiven()]));
  // A call sends `kubeconfig` on to `connect`, but a resource takes it.
  const apt = Object.entries({ ...hints, ...RESOURCE_HINTS }).filter(([key]) => !(key in table));
  parseOptions(kind, given, keys, { hints: Object.fromEntries(apt) });
}
