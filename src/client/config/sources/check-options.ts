import { KubewrightError } from "../../../core/error.js";
import { isRecord } from "../../../core/object.js";
import { nearSpellings, printable } from "../../../core/text.js";
import type { ConnectionOptions } from "../options.js";

const SOURCES = ["kubeconfig", "kubeconfigPath"] as const;
const KEYS = [...SOURCES, "context", "impersonate"];

/** Refuses the slips that would otherwise end at whichever cluster happens to be current. */
export function checkOptions(options: ConnectionOptions): void {
  checkKeys(options);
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

function checkKeys(options: unknown): void {
  // A string passed as the options has become { 0: "a", 1: ... } by being copied.
  if (!isRecord(options) || ["server", "clusters", "0"].some((key) => key in options)) {
    throw refusal("Pass the configuration as { kubeconfig }, or its path as { kubeconfigPath }.");
  }
  for (const key of Object.keys(options)) {
    const [meant] = KEYS.includes(key) ? [] : nearSpellings(key, KEYS);
    if (meant) throw refusal(`There is no option ${printable(key)}. Did you mean ${meant}?`);
  }
}

function refusal(message: string): KubewrightError {
  return new KubewrightError("INVALID_KUBECONFIG", message);
}
