import type { SetRef } from "../options.js";
import type { Owner } from "../ownership.js";
import { checkNamespace } from "../settings.js";
import { invalidOption } from "../../core/options.js";

/** Never the context's namespace, which would make one name mean a different set for each user. */
export function ownerFor({ set, namespace = "default", setNamespace = namespace }: SetRef): Owner {
  if (typeof set !== "string" || !/^(?=.{1,200}$)[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/.test(set)) {
    throw invalidOption("set", set, "at most 200 lower-case letters, digits, dashes and dots");
  }
  checkNamespace(setNamespace === namespace ? "namespace" : "setNamespace", setNamespace);
  return { type: "set", name: set, namespace: setNamespace };
}
