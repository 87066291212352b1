// The transformers that change what an object is called: namespace, prefix and suffix.
import type { MergeSchema } from "../../patch/internal.js";
import { originalId, rememberId, type Resource } from "../resource.js";
import { type FieldSpec, type Gvk, gvkOf, selects, slotsAt, specsByKind } from "./field-spec.js";
import { Slot } from "./slot.js";

export interface NamespaceOptions {
  readonly namespace: string;
  readonly fieldSpecs?: readonly FieldSpec[];
  readonly unsetOnly?: boolean;
  readonly setRoleBindingSubjects?: "defaultOnly" | "allServiceAccounts" | "none";
}

const BINDINGS: readonly (string | undefined)[] = ["RoleBinding", "ClusterRoleBinding"];

/** The field and the value that mark the subjects to move. */
const SUBJECTS = {
  defaultOnly: ["name", "default"],
  allServiceAccounts: ["kind", "ServiceAccount"],
} as const;

export function setNamespace(
  resources: readonly Resource[],
  options: NamespaceOptions,
  schema: MergeSchema,
): void {
  if (!options.namespace) return;
  const move = namespaceSetter(options, schema);
  for (const resource of resources) {
    rememberId(resource);
    move(resource);
  }
}

/** Moves a resource, and leaves no trace for references to follow. */
export function namespaceSetter(
  options: NamespaceOptions,
  schema: MergeSchema,
): (resource: Resource) => void {
  const { namespace, fieldSpecs = [], unsetOnly, setRoleBindingSubjects = "defaultOnly" } = options;
  const specsOf = specsByKind(
    fieldSpecs.filter(
      ({ kind, path }) =>
        path !== "metadata/namespace" &&
        !(BINDINGS.includes(kind) && path === "subjects/namespace"),
    ),
  );
  const set = (slot: Slot): void => {
    if (!unsetOnly || slot.shape === "null" || slot.text === "") slot.setString(namespace);
  };
  const setIn = (map: Slot): void => set(map.field("namespace") ?? map.add("namespace", "scalar"));
  return (resource) => {
    const { object } = resource;
    const root = Slot.of(resource);
    const metadata = root.field("metadata");
    if (metadata && !schema.isClusterScoped(object)) setIn(metadata);
    if (BINDINGS.includes(object.kind) && setRoleBindingSubjects !== "none") {
      const [key, value] = SUBJECTS[setRoleBindingSubjects];
      for (const subject of root.field("subjects")?.items() ?? []) {
        if (subject.field(key)?.expect("scalar").text === value) setIn(subject);
      }
    }
    for (const spec of specsOf(object)) {
      // Other groups have kinds called Namespace too.
      if (spec.path === "metadata/name" && object.apiVersion !== "v1") continue;
      slotsAt(root, spec, "scalar").forEach(set);
    }
  };
}

/** The names of these have a meaning of their own. */
const FIXED_NAMES: readonly Gvk[] = [
  { kind: "CustomResourceDefinition" },
  { kind: "APIService", group: "apiregistration.k8s.io" },
  { kind: "Namespace" },
];

export function addPrefix(
  resources: readonly Resource[],
  prefix: string,
  specs: readonly FieldSpec[],
): void {
  addAffix(resources, "prefixes", prefix, specs);
}

export function addSuffix(
  resources: readonly Resource[],
  suffix: string,
  specs: readonly FieldSpec[],
): void {
  addAffix(resources, "suffixes", suffix, specs);
}

function addAffix(
  resources: readonly Resource[],
  side: "prefixes" | "suffixes",
  affix: string,
  specs: readonly FieldSpec[],
): void {
  const specsOf = specsByKind(specs);
  for (const resource of resources) {
    const original = { apiVersion: resource.object.apiVersion, kind: originalId(resource).kind };
    if (FIXED_NAMES.some((fixed) => selects(fixed, gvkOf(original)))) continue;
    for (const spec of specsOf(original)) {
      if (spec.path === "metadata/name" && affix !== "") {
        resource[side].push(affix);
        rememberId(resource);
      }
      if (!selects(spec, gvkOf(resource.object))) continue;
      for (const slot of slotsAt(Slot.of(resource), spec, "scalar")) {
        slot.setText(side === "prefixes" ? affix + slot.text : slot.text + affix);
      }
    }
  }
}
