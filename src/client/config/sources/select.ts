import { bulletList, KubewrightError, nearSpellings, printable } from "../../../core/internal.js";
import type { ConnectionOptions } from "../options.js";
import { Section } from "../section.js";
import type { Target } from "../target.js";
import type { Kubeconfig } from "./kubeconfig.js";

export function selectContext(
  config: Kubeconfig,
  options: Pick<ConnectionOptions, "context">,
): Target & { readonly userName: string | undefined } {
  if ("context" in options && options.context === undefined && config.clusters.size > 1) {
    throw new KubewrightError(
      "INVALID_KUBECONFIG",
      "The context option is undefined, which usually means an unset variable, and there are " +
        `several clusters in ${printable(config.origin)}. Name a context, or leave the key out ` +
        "to use the current one.",
    );
  }
  const contextName = options.context ?? config.currentContext;
  const context = contextName === undefined ? undefined : config.contexts.get(contextName);
  if (!context) throw contextNotFound(config, contextName);

  const follow = (noun: "cluster" | "user", name: string): Section => {
    const entry = config[`${noun}s`].get(name);
    if (entry) return entry;
    throw context.invalid(`its ${noun} "${name}" is not defined; add it under ${noun}s`);
  };
  const clusterName = context.requiredText("cluster");
  const userName = context.text("user");
  return {
    contextName,
    clusterName,
    userName,
    namespace: context.text("namespace"),
    cluster: follow("cluster", clusterName),
    user:
      userName === undefined
        ? new Section({}, context.place, context.folder)
        : follow("user", userName),
  };
}

function contextNotFound(config: Kubeconfig, name: string | undefined): KubewrightError {
  const names = [...config.contexts.keys()].sort();
  const [near] = name === undefined ? [] : nearSpellings(name, names);
  const problem =
    name === undefined
      ? `There is no current-context in ${config.origin}.`
      : `There is no context "${name}" in ${config.origin}.`;
  const hint = near === undefined ? "" : ` Did you mean "${near}"?`;
  const remedy =
    names.length === 0
      ? "It has no contexts. If the cluster is still being made, call waitUntilReachable() first."
      : `Pass one of these as context:\n${bulletList(names.map(printable))}`;
  return new KubewrightError("CONTEXT_NOT_FOUND", `${printable(problem + hint)} ${remedy}`);
}
