import { isDeepStrictEqual } from "node:util";
import type { Properties } from "../wire.js";

/** The options that choose a cluster. The other options of a connection only say how to talk to it. */
const SOURCE_KEYS = ["kubeconfig", "kubeconfigPath", "context"];

/** For the resource's own cluster and then its remote, the inputs that give it a new source. */
export function changedSources(olds: Properties, news: Properties): string[][] {
  const remote = differing(olds.remote as Properties, news.remote as Properties);
  return [differing(olds, news), remote.length > 0 ? ["remote"] : []];
}

function differing(olds: Properties = {}, news: Properties = {}): string[] {
  return SOURCE_KEYS.filter((key) => !isDeepStrictEqual(olds[key] ?? null, news[key] ?? null));
}
