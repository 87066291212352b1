// A release's patches and postRender are written for its own objects, and would match none of the
// check's. So the check takes over what they do to the agents' images and to where the agents run.
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../core/internal.js";
import { fieldAt, type FieldPath, listAt, textAt, withField } from "../../manifest/internal.js";
import { settingAt, type Values } from "../values/tree.js";
import { type ComponentName, POD, podOf } from "../workloads/components.js";

/** The release's objects without its edits, and with them. */
export interface Renderings {
  readonly plain: readonly KubeObject[];
  readonly edited: readonly KubeObject[];
}

/** The fields of a pod that decide which nodes run it. */
export const PLACEMENT = ["nodeSelector", "tolerations", "affinity.nodeAffinity"];
/** Fields of a pod. The `preflight` values call those that they have by the same names. */
const FOLLOWED = [...PLACEMENT, "imagePullSecrets"];

export function followEdits(
  check: readonly KubeObject[],
  { plain, edited }: Renderings,
  values: Values,
): KubeObject[] {
  const pods = (name: ComponentName): unknown[] => [podOf(name, plain), podOf(name, edited)];
  const [before, after] = pods("agent");
  const fields = FOLLOWED.filter((field) => settingAt(values, `preflight.${field}`) === undefined)
    .map((field) => field.split("."))
    .filter((path) => !isDeepStrictEqual(fieldAt(before, path), fieldAt(after, path)));
  const images = new Map([pods("envoy"), pods("agent")].flatMap(imagePairs));

  return check.map((object) => {
    let pod = fieldAt(object, POD);
    if (pod === undefined) return object;
    for (const path of fields) pod = withField(pod, path, fieldAt(after, path));
    for (const path of imagePathsOf(pod)) {
      const image = images.get(fieldAt(pod, path));
      if (image !== undefined) pod = withField(pod, path, image);
    }
    return withField(object, POD, pod);
  });
}

/** The image of the pod's main container, before the edits and after. A patch may reorder them. */
function imagePairs([before, after]: readonly unknown[]): [unknown, string | undefined][] {
  const [main] = listAt(before, "containers");
  const same = listAt(after, "containers").find(
    (each) => textAt(each, "name") === textAt(main, "name"),
  );
  return same ? [[textAt(main, "image"), textAt(same, "image")]] : [];
}

function imagePathsOf(pod: unknown): FieldPath[] {
  return ["initContainers", "containers"].flatMap((list) =>
    listAt(pod, list).map((_, index) => [list, index, "image"]),
  );
}
