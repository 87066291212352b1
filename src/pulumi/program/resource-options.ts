import type { CustomResourceOptions } from "@pulumi/pulumi";
import { adviceFor, KubewrightError, printable } from "../../core/internal.js";
import type { Signature } from "../provider/adapter.js";
import { formOf, type Properties } from "../wire.js";

const IMPORT_ADVICE = "To take over what exists, pass adopt: true with the arguments.";

/** The first key of one of Pulumi's property paths, bare or in brackets, and the rest. */
const PROPERTY_PATH = /^(?:\["([^"]*)"\]|([^.[]*))(.*)$/s;

/** Refuses the options of Pulumi's own that its engine would accept, and then do nothing about. */
export function refuseIdleOptions(
  signature: Signature,
  args: Properties,
  options: CustomResourceOptions,
): void {
  const refuse = (option: string, advice: string): never => {
    const message = `${signature.kind} cannot obey Pulumi's ${option}. ${advice}`;
    throw new KubewrightError("INVALID_OPTION", message);
  };
  if (options.import !== undefined) refuse("import", IMPORT_ADVICE);
  if (options.id !== undefined) refuse("id", IMPORT_ADVICE);
  if (options.customTimeouts) refuse("customTimeouts", "Pass timeoutMs with the arguments.");
  if (options.provider && !namesCluster(args)) {
    refuse(
      "provider",
      "It would use the cluster that kubectl does, not the provider's. Pass kubeconfig, " +
        "kubeconfigPath or context with the arguments.",
    );
  }
  for (const option of ["ignoreChanges", "replaceOnChanges"] as const) {
    for (const path of options[option] ?? []) {
      const problem = problemWithPath(signature, args, path);
      if (problem) refuse(`${option} for ${printable(path)}`, problem);
    }
  }
}

function namesCluster(args: Properties): boolean {
  return ["kubeconfig", "kubeconfigPath", "context"].some((key) => key in args);
}

function problemWithPath(
  { table, forms }: Signature,
  args: Properties,
  path: string,
): string | undefined {
  if (path === "*") return undefined;
  const [, quoted, bare, rest = ""] = PROPERTY_PATH.exec(path) ?? [];
  const key = quoted ?? bare ?? "";
  const forFields =
    "ignoreFields" in table ? " To leave an object's field to others, use ignoreFields." : "";
  if (!Object.hasOwn(table, key)) {
    return `The path names no argument. ${adviceFor(key, Object.keys(table))}${forFields}`;
  }
  const { isText, itemwise } = formOf(forms, key);
  const isItem = itemwise && Array.isArray(args[key]) && /^\[(?:\d+|\*)\]$/.test(rest);
  if (!isText || rest === "" || isItem) return undefined;
  return `Pulumi sees ${key} as one text, so name all of it: "${key}".${forFields}`;
}
