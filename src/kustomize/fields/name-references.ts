// Makes the fields that name an object follow it to its new name and namespace.
import { isSliceOver } from "../../core/internal.js";
import { spellingOf } from "../../manifest/internal.js";
import type { Build } from "../build.js";
import { originalId, type Resource } from "../resource.js";
import { type Gvk, type NameReference, slotsAt, specsByKind } from "./field-spec.js";
import { formatResources } from "./ids.js";
import { type Reference, Referents } from "./referents.js";
import { Slot } from "./slot.js";

export async function fixNameReferences(
  resources: readonly Resource[],
  references: readonly NameReference[],
  build: Build,
): Promise<void> {
  const referents = new Referents(build.schema);
  for (const resource of resources) {
    if (isSliceOver()) await build.pause();
    referents.add(resource);
  }
  const specsOf = specsByKind(
    references.flatMap(({ fieldSpecs = [], ...target }) =>
      fieldSpecs.map((spec) => ({ ...spec, target })),
    ),
  );
  for (const resource of resources) {
    if (isSliceOver()) await build.pause();
    const root = Slot.of(resource);
    const { apiVersion, kind } = resource.object;
    const referrer = {
      resource,
      subjectNamespaces: kind === "RoleBinding" ? accountNamespaces(root) : [],
    };
    const find = (reference: Reference): readonly Resource[] => referents.find(reference, referrer);
    for (const spec of specsOf({ apiVersion, kind: originalId(resource).kind })) {
      for (const slot of slotsAt(root, spec)) {
        const kinds = [spec.target, ...(spec.path?.endsWith("roleRef/name") ? roleKind(root) : [])];
        for (const field of slot.shape === "list" ? slot.items() : [slot]) {
          if (field.shape === "map") followMap(field, kinds, find);
          else if (field.expect("scalar").shape !== "null") followName(field, kinds, find);
        }
      }
    }
  }
}

type Find = (reference: Reference) => readonly Resource[];

function followName(field: Slot, kinds: readonly Gvk[], find: Find): void {
  const found = find({ name: field.text, kinds });
  const [first, ...others] = found.map(placeOf);
  if (!first) return;
  if (others.some(({ name }) => name !== first.name)) throw ambiguity(field, found);
  if (first.name !== field.text) field.setText(first.name);
}

/** A map has a `name`, and is given the object's `namespace` as well. */
function followMap(map: Slot, kinds: readonly Gvk[], find: Find): void {
  const [nameField, namespaceField] = [map.field("name"), map.field("namespace")];
  if (!nameField) throw map.error("refers to an object, and has no name");
  const found = find({ name: nameField.text, kinds, namespace: namespaceField?.text });
  const [first, ...others] = found.map(placeOf);
  if (!first) return;
  if (others.some(({ name, namespace }) => name !== first.name || namespace !== first.namespace)) {
    throw ambiguity(map, found);
  }
  if (first.name === nameField.text && !first.namespace) return;
  nameField.setText(first.name);
  if (!first.namespace) return;
  if (namespaceField) namespaceField.setText(first.namespace);
  else map.add("namespace", "scalar").setString(first.namespace);
}

/** As text, since YAML may have read either as a number. */
function placeOf({ object: { metadata } }: Resource): { name: string; namespace: string } {
  const namespace = metadata.namespace ? spellingOf(metadata, "namespace") : "";
  return { name: spellingOf(metadata, "name"), namespace };
}

function ambiguity(field: Slot, found: readonly Resource[]): Error {
  const names = formatResources(found);
  return field.error(`could mean any of ${names}. Give them different names from the start`);
}

/** A binding says whether it means a Role or a ClusterRole. */
function roleKind(binding: Slot): Gvk[] {
  const roleRef = binding.field("roleRef");
  if (roleRef?.shape !== "map") return [];
  const [group, kind] = [roleRef.field("apiGroup"), roleRef.field("kind")];
  return group && kind ? [{ group: group.text, kind: kind.text }] : [];
}

function accountNamespaces(binding: Slot): string[] {
  const subjects = binding.field("subjects");
  return (subjects?.shape === "list" ? subjects.items() : []).flatMap((subject) => {
    if (subject.shape !== "map") throw subject.error("must be a map");
    const namespace = subject.field("namespace");
    if (!namespace || subject.field("kind")?.text !== "ServiceAccount") return [];
    if (typeof namespace.value !== "string") throw namespace.error("must be a string");
    return [namespace.value];
  });
}
