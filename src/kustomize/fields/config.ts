// The tables of field specs that a kustomization works with, and how `configurations` add to them.
import * as defaults from "./default-specs.js";
import {
  type FieldSpec,
  type Gvk,
  isSameGvk,
  mergeFieldSpecs,
  type NameReference,
} from "./field-spec.js";
import { compareKinds } from "./kind-order.js";

const DEFAULT_TABLES = {
  namePrefix: defaults.NAME,
  nameSuffix: defaults.NAME,
  namespace: defaults.NAMESPACE,
  commonLabels: defaults.COMMON_LABELS,
  labels: [] as readonly FieldSpec[],
  templateLabels: defaults.TEMPLATE_LABELS,
  commonAnnotations: defaults.ANNOTATIONS,
  varReference: defaults.VAR_REFERENCES,
  images: defaults.IMAGES,
  replicas: defaults.REPLICAS,
};

type TableName = keyof typeof DEFAULT_TABLES;

export type FieldConfig = Readonly<Record<TableName, readonly FieldSpec[]>> & {
  readonly nameReference: readonly NameReference[];
};

function configOf(
  table: (name: TableName) => readonly FieldSpec[],
  nameReference: readonly NameReference[],
): FieldConfig {
  const tables = (Object.keys(DEFAULT_TABLES) as TableName[]).map((name) => [name, table(name)]);
  return { ...(Object.fromEntries(tables) as typeof DEFAULT_TABLES), nameReference };
}

/** The order decides which of two overlapping specs survives a merge. */
function sorted<T extends Gvk>(specs: readonly T[]): T[] {
  return specs.toSorted(compareKinds);
}

/** Takes the content of a `configurations` file. */
export function completeConfig(given: Partial<FieldConfig>): FieldConfig {
  return configOf((name) => sorted(given[name] ?? []), sorted(given.nameReference ?? []));
}

export const EMPTY_CONFIG: FieldConfig = completeConfig({});

export const DEFAULT_CONFIG: FieldConfig = completeConfig({
  ...DEFAULT_TABLES,
  nameReference: defaults.NAME_REFERENCES,
});

/** A merge into an empty config is no identity: it drops the specs that overlap earlier ones. */
export function mergeConfigs(config: FieldConfig, added: FieldConfig): FieldConfig {
  if (added === EMPTY_CONFIG) return config;
  if (added === DEFAULT_CONFIG && (config === added || config === EMPTY_CONFIG)) return added;
  const table = (name: TableName): readonly FieldSpec[] => {
    const [own, more] = [config[name], added[name]];
    if (more.length === 0) return own;
    if (more === DEFAULT_CONFIG[name] && (own === more || own.length === 0)) return more;
    return sorted(mergeFieldSpecs(own, more));
  };
  return configOf(table, sorted(added.nameReference.reduce(withReference, config.nameReference)));
}

/** Adds a kustomization's own files to what it has from its bases. */
export function extendConfig(
  inherited: FieldConfig,
  configurations: readonly FieldConfig[],
  crds: readonly FieldConfig[],
): FieldConfig {
  const all = (configs: readonly FieldConfig[]): FieldConfig =>
    configs.reduce(mergeConfigs, EMPTY_CONFIG);
  const own = mergeConfigs(DEFAULT_CONFIG, all(configurations));
  return mergeConfigs(mergeConfigs(inherited, own), all(crds));
}

function withReference(
  references: readonly NameReference[],
  added: NameReference,
): readonly NameReference[] {
  if (!references.some((each) => isSameGvk(each, added))) return [...references, added];
  return references.map((each) =>
    isSameGvk(each, added) && each.fieldSpecs !== added.fieldSpecs
      ? { ...each, fieldSpecs: mergeFieldSpecs(each.fieldSpecs ?? [], added.fieldSpecs ?? []) }
      : each,
  );
}
