import { KubewrightError } from "../../../core/internal.js";
import type { ConnectionOptions } from "../options.js";

const SOURCES = ["kubeconfig", "kubeconfigPath"] as const;

/** Refuses the slips that would otherwise end at whichever cluster happens to be current. */
export function checkOptions(options: ConnectionOptions): void {
  const given = SOURCES.filter((key) => options[key] !== undefined);
  if (given.length > 1) throw refusal("Pass either kubeconfig or kubeconfigPath, not both.");

  for (const key of [...SOURCES, "context"] as const) {
    const value: unknown = options[key];
    const isBlank = value === null || (typeof value === "string" && value.trim() === "");
    const isUnset = value === undefined && key in options && given.length === 0;
    if (isBlank || isUnset) {
      throw refusal(
        `The ${key} option is ${isUnset ? "undefined" : "empty"}, which usually means an unset ` +
          "variable. Give it a value, or leave the key out to use the default.",
      );
    }
  }
  if (options.context !== undefined && typeof options.context !== "string") {
    throw refusal("The context option must be the name of a context.");
  }
}

function refusal(message: string): KubewrightError {
  return new KubewrightError("INVALID_KUBECONFIG", message);
}
