// A pinned image outlives its chart: the release moves to a new version, and the agents do not.
import type { KubeObject } from "../../core/internal.js";
import { type Edits, parseVersion } from "../../helm/internal.js";
import { listAt, textAt } from "../../manifest/internal.js";
import { type Values, wordAt } from "../values/tree.js";
import { podOf } from "../workloads/components.js";
import { refuse } from "./checks.js";

/** Such as `v1.19`, `1.19.6` or `v1.19.6-fips`. A `1.2.0` is taken for somebody's own numbering. */
const VERSION_TAG = /^v?1\.([1-9]\d)(?:\.\d+)?(?:[-_].*)?$/;

/** The release as a call would leave it. */
interface RenderedRelease {
  readonly version: string;
  readonly objects: readonly KubeObject[];
  readonly config: Values;
  /** The values that this very call gives. */
  readonly stated: Values;
  readonly edits: Edits;
}

/** The image's tag, if it plainly names another minor version of Cilium. */
export function tagOfOtherMinor(image: string, version: string): string | undefined {
  const tag = tagOf(image);
  const [, minor] = VERSION_TAG.exec(tag ?? "") ?? [];
  return minor && BigInt(minor) !== parseVersion(version)?.minor ? tag : undefined;
}

/** Refuses a change of version that the agents would miss, for a pin that the call does not state. */
export function checkInheritedImage(versionBefore: string, next: RenderedRelease): void {
  const { version, objects, config, stated, edits } = next;
  if (version === versionBefore) return;
  const agent = listAt(podOf("agent", objects), "containers").find(
    (container) => textAt(container, "name") === "cilium-agent",
  );
  const image = textAt(agent, "image") ?? "";
  const tag = tagOfOtherMinor(image, version);
  if (!tag || valuePinning(stated, tag)) return;
  if (!edits.arePatchesStored && mentions(edits.patches, image)) return;

  const effect = `pins the agents' image to ${tag}, so they would not run Cilium ${version}`;
  const value = valuePinning(config, tag);
  const risks = [];
  if (edits.arePatchesStored && mentions(edits.patches, `:${tag}`)) {
    risks.push(
      `A stored patch ${effect}. Pass patches anew: with the new image, without the pin or, if it is meant, as they are.`,
    );
  }
  if (value) {
    risks.push(
      `The stored value ${value} ${effect}. State it anew: for the new version, as null or, if it is meant, as it is.`,
    );
  }
  refuse(risks);
}

function tagOf(image: string): string | undefined {
  return /^[^@]*:([^:/@]+)(?:@|$)/.exec(image)?.[1];
}

/** The path of the value that gives the agents this tag. */
function valuePinning(values: Values, tag: string): string | undefined {
  if (tagOf(wordAt(values, "image.override") ?? "") === tag) return "image.override";
  return wordAt(values, "image.tag") === tag ? "image.tag" : undefined;
}

/** A patch is data or YAML text, and in either an image is written out. */
function mentions(patch: unknown, text: string): boolean {
  if (typeof patch === "string") return patch.includes(text);
  return Object.values(patch ?? {}).some((part) => mentions(part, text));
}
