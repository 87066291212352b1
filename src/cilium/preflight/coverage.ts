// A check that passes may still have proved less than it seems to. This says where.
import { isDeepStrictEqual } from "node:util";
import type { Run } from "../../apply/internal.js";
import type { KubeObject } from "../../core/internal.js";
import { fieldAt, listAt, numberAt, textAt } from "../../manifest/internal.js";
import { tagOfOtherMinor } from "../guards/image.js";
import { POD, podOf, workloadRef } from "../workloads/components.js";
import { PLACEMENT } from "./edits.js";
import type { Preflight } from "./objects.js";
import { isValidator } from "./validator.js";

/** How many nodes ran the check. Warns if the upgrade will put agents on others too. */
export async function countNodes(
  { cluster, signal }: Run,
  namespace: string,
  { check, release }: Preflight,
): Promise<number> {
  const agent = workloadRef("agent", namespace);
  const live = await Promise.all(
    [agent, { ...agent, name: "cilium-pre-flight-check" }].map((ref) =>
      cluster.get(ref, { signal }),
    ),
  );
  const [agents = 0, nodes = 0] = live.map((each) =>
    numberAt(each, "status", "desiredNumberScheduled"),
  );
  const next = podOf("agent", release);
  const isPlacedAsNext = (daemonSet: KubeObject | undefined): boolean =>
    PLACEMENT.map((field) => field.split(".")).every((path) =>
      isDeepStrictEqual(fieldAt(daemonSet, [...POD, ...path]), fieldAt(next, path)),
    );
  if (isPlacedAsNext(check.find(({ kind }) => kind === "DaemonSet"))) return nodes;

  // Today's count of agents says nothing about an upgrade that moves them.
  if (!isPlacedAsNext(live[0])) {
    const message = `The upgrade changes where the agents run, and the preflight values place the check otherwise, so some of their nodes may not have pulled the new images.`;
    cluster.emit({ type: "warning", message });
  } else if (nodes < agents) {
    const message = `Only ${nodes} of the agents' ${agents} nodes pulled the new images. Widen the values preflight.nodeSelector and preflight.tolerations.`;
    cluster.emit({ type: "warning", message });
  }
  return nodes;
}

/** Whether this version validated the policies. Warns of an image that is plainly of another. */
export function confirmValidation({ cluster }: Run, { check, version }: Preflight): boolean {
  const otherTags = (objects: readonly KubeObject[]): string[] =>
    objects
      .flatMap((object) => listAt(object, ...POD, "containers"))
      // Envoy's image has versions of its own.
      .filter((container) => !textAt(container, "name")?.includes("envoy"))
      .flatMap((container) => tagOfOtherMinor(textAt(container, "image") ?? "", version) ?? []);
  for (const tag of new Set(otherTags(check))) {
    const message = `The check ran an image with the tag ${tag}, so it says nothing of Cilium ${version}. To check that version, state its image.`;
    cluster.emit({ type: "warning", message });
  }
  const validators = check.filter(isValidator);
  return validators.length > 0 && otherTags(validators).length === 0;
}
