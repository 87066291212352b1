import { gunzipSync } from "node:zlib";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { keyOf, type Goal, type World } from "./stage.js";

interface Revision {
  readonly version: number;
  readonly info: { readonly status: string };
  readonly manifest: string;
}

function decode({ data }: RawObject): Revision {
  const once = Buffer.from((data as { release: string }).release, "base64").toString();
  return JSON.parse(gunzipSync(Buffer.from(once, "base64")).toString()) as Revision;
}

/** The one release in a world: its last revision alone is deployed, and none is pending. */
export function readRelease(world: World): Omit<Goal, "wanted"> & { manifest: string } {
  const revisions = [...world.values()]
    .filter(({ type }) => type === "helm.sh/release.v1")
    .map((secret) => ({ secret, ...decode(secret) }))
    .sort((a, b) => a.version - b.version);
  const last = revisions.at(-1);
  const statuses = revisions.map(({ info }) => info.status).join(" ");
  const labels = revisions.map(({ secret }) => (secret.metadata.labels as Revision["info"]).status);
  return {
    manifest: last?.manifest ?? "",
    records: revisions.map(({ secret }) => keyOf(secret)),
    flaws: [
      ...(/^((superseded|failed) )*deployed$/.test(statuses) ? [] : [`revisions: ${statuses}`]),
      ...(labels.join(" ") === statuses ? [] : [`the records are labelled ${labels.join(" ")}`]),
      ...(last?.secret.metadata.annotations ? ["the release is still locked"] : []),
    ],
  };
}
