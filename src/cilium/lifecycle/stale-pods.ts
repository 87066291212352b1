import { isDeepStrictEqual } from "node:util";
import type { Change, KubeObject, ObjectRef } from "../../core/internal.js";
import { fieldAt, refOf, textAt, withField } from "../../manifest/internal.js";
import { type ComponentName, workloadRef } from "../workloads/components.js";

/** A workload whose pods read a ConfigMap once, as they start. */
interface Reader {
  readonly component: ComponentName;
  readonly configMap: string;
}

/** In the order of a restart. */
const READERS: readonly Reader[] = [
  { component: "operator", configMap: "cilium-config" },
  { component: "agent", configMap: "cilium-config" },
  { component: "envoy", configMap: "cilium-envoy-config" },
  { component: "relay", configMap: "hubble-relay-config" },
  { component: "ui", configMap: "hubble-ui-nginx" },
];

const TEMPLATE = ["spec", "template"];
/** Names the last revision that had to roll the pods for their configuration alone. */
const STAMP = [...TEMPLATE, "metadata", "annotations", "kubewright.dev/config-revision"];
/** On a workload whose pods a revision left with an old configuration, for a later one to roll. */
const DUE = ["metadata", "annotations", "kubewright.dev/restart-due"];

/** When pods with an old configuration are rolled: by this revision, a later one, or the caller. */
export type RestartTiming = "now" | "later" | "manual";

/**
 * The objects `after`, in which pods that would keep an old configuration get `stamp`, and so are
 * rolled. All others keep the stamp that they had `before`. Being part of the revision, the roll
 * shows in a plan, is undone by a rollback, and is not lost if the call is cut short.
 */
export function withStamps(
  before: readonly KubeObject[],
  after: readonly KubeObject[],
  stamp: string,
  timing: RestartTiming,
): KubeObject[] {
  return after.map((object) => {
    const reader = READERS.find((each) => isReader(each, refOf(object)));
    const old = reader && before.find((other) => isReader(reader, refOf(other)));
    if (!old) return object;
    const carried = withField(object, STAMP, textAt(old, ...STAMP));
    if (!isDeepStrictEqual(fieldAt(old, TEMPLATE), fieldAt(carried, TEMPLATE))) {
      return carried;
    }
    const wasDue = textAt(old, ...DUE) !== undefined;
    const isNew = !isDeepStrictEqual(configOf(reader, before), configOf(reader, after));
    if (timing === "now") return wasDue || isNew ? withField(object, STAMP, stamp) : carried;
    return wasDue || (isNew && timing === "later") ? withField(carried, DUE, "true") : carried;
  });
}

/**
 * The workloads whose ConfigMap has changed and whose pods were not replaced. `isDue` means that an
 * earlier call changed `cilium-config` and did not get to restart them.
 */
export function staleWorkloads(changes: readonly Change[], isDue: boolean): ObjectRef[] {
  return READERS.flatMap((reader) => {
    const isEdited =
      (isDue && reader.configMap === "cilium-config") ||
      changes.some((change) => isConfig(reader, change.ref) && alters(change, "data"));
    if (!isEdited) return [];
    const own = changes.filter(({ ref }) => isReader(reader, ref));
    const isRenewed = own.some(
      (change) =>
        !["unchanged", "update"].includes(change.action) || alters(change, "spec.template"),
    );
    return isRenewed ? [] : own.slice(0, 1).map(({ ref }) => ref);
  });
}

/** The DaemonSets that `changes` give a new pod template, but that replace no pod by themselves. */
export function notSelfRolling(
  changes: readonly Change[],
  objects: readonly KubeObject[],
): ObjectRef[] {
  const manual = objects
    .filter((object) => textAt(object, "spec", "updateStrategy", "type") === "OnDelete")
    .map(refOf);
  return manual.filter(({ kind, name }) =>
    changes.some((c) => c.ref.kind === kind && c.ref.name === name && alters(c, "spec.template")),
  );
}

function alters(change: Change, field: string): boolean {
  return change.action === "update" && change.fields.some(({ path }) => path.startsWith(field));
}

function configOf(reader: Reader, objects: readonly KubeObject[]): unknown {
  return objects.find((object) => isConfig(reader, refOf(object)))?.data;
}

function isReader({ component }: Reader, ref: ObjectRef): boolean {
  const { kind, name } = workloadRef(component, "");
  return ref.kind === kind && ref.name === name;
}

function isConfig({ configMap }: Reader, ref: ObjectRef): boolean {
  return ref.kind === "ConfigMap" && ref.name === configMap;
}
