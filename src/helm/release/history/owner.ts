import {
  defaultNamespace,
  entriesHolding,
  lacksCluster,
  type Owner,
  ownerInContext,
  type Run,
} from "../../../apply/internal.js";
import { ignoring, type KubeObject } from "../../../core/internal.js";
import { type Entry, readEntries } from "./history.js";
import type { ReleaseRef } from "../options.js";

/** On a record that is in `default` because the caller's context is. */
const FROM_CONTEXT = "kubewright.dev/namespace-from-context";

/** Finds the release that a call means. With no namespace, that is the one in the context's. */
export async function releaseOwner(
  run: Pick<Run, "cluster" | "signal">,
  { name, namespace }: ReleaseRef,
): Promise<Owner> {
  const type = "release";
  if (namespace !== undefined) return { type, name, namespace };
  const entriesIn = (place: string): Promise<Entry[]> =>
    readEntries(run.cluster, { name, namespace: place }, run.signal);
  return ownerInContext(
    run,
    { type, name },
    {
      option: "namespace",
      existsIn: async (place) => (await entriesIn(place)).length > 0,
      async isLeftInDefault() {
        const entries = await entriesIn("default");
        return entries.at(-1)?.status !== "uninstalled" && entries.some(mayServeAnyContext);
      },
    },
  );
}

/** Version 0.1 wrote to `default` whatever the context. Helm has always followed the context. */
function mayServeAnyContext({ secret }: Entry): boolean {
  const creators = entriesHolding(secret, ["metadata", "labels", "owner"]);
  const isHelms = creators.some(({ manager }) => manager?.toLowerCase() === "helm");
  return !isHelms && secret.metadata.annotations?.[FROM_CONTEXT] === undefined;
}

/** A new record, marked so that calls from other contexts know that it is not theirs. */
export function withContextMark(secret: KubeObject, { namespace }: ReleaseRef): KubeObject {
  if (namespace !== undefined || secret.metadata.namespace !== "default") return secret;
  return { ...secret, metadata: { ...secret.metadata, annotations: { [FROM_CONTEXT]: "true" } } };
}

/** The release that a plan is about. With no cluster, there are no records and perhaps no context. */
export async function plannedOwner(run: Run, release: ReleaseRef): Promise<Owner> {
  if (release.namespace !== undefined || !(await lacksCluster(run))) {
    return releaseOwner(run, release);
  }
  const found = await defaultNamespace(run).catch(
    ignoring("KUBECONFIG_NOT_FOUND", "CONTEXT_NOT_FOUND"),
  );
  return { type: "release", name: release.name, namespace: found ?? "default" };
}
