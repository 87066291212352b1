import type { KindRef, ObjectRef } from "../core/internal.js";

/** What a schema says of one field. For a list, `type` is that of its entries. */
export interface FieldRule {
  readonly type?: string;
  /** Absent for a list that a patch replaces whole, and empty for a set of scalars. */
  readonly mergeKeys?: readonly string[];
}

/** The part of an OpenAPI document that patches need. Kinds are spelled `apps/v1 Deployment`. */
export interface SchemaTable {
  readonly clusterScoped: readonly string[];
  /** The type of each kind. */
  readonly kinds: Readonly<Record<string, string>>;
  /** The fields of each type. */
  readonly types: Readonly<Record<string, Readonly<Record<string, FieldRule>>>>;
}

/** Stands for every key of a map whose keys are the user's own. */
export const ANY_FIELD = "*";

export function kindKey({ apiVersion, kind }: KindRef): string {
  return `${apiVersion} ${kind}`;
}

/** Says how the lists of each kind merge, and which kinds have no namespace. */
export class MergeSchema {
  readonly #tables: readonly SchemaTable[];
  readonly #clusterScoped: ReadonlySet<string>;

  /** The first table that knows a kind or a field decides. */
  constructor(...tables: readonly SchemaTable[]) {
    this.#tables = tables;
    this.#clusterScoped = new Set(tables.flatMap((table) => table.clusterScoped));
  }

  /** A kind that the schema lacks counts as namespaced. */
  isClusterScoped(kind: KindRef): boolean {
    return this.#clusterScoped.has(kindKey(kind));
  }

  typeOf(kind: KindRef): string | undefined {
    const key = kindKey(kind);
    return this.#tables.find(({ kinds }) => Object.hasOwn(kinds, key))?.kinds[key];
  }

  ruleOf(type: string, field: string): FieldRule | undefined {
    for (const { types } of this.#tables) {
      const fields = Object.hasOwn(types, type) ? types[type] : undefined;
      const rule = fields?.[Object.hasOwn(fields, field) ? field : ANY_FIELD];
      if (rule) return rule;
    }
    return undefined;
  }
}

/** kustomize's word, which a target's `namespace` is matched against. */
const NO_NAMESPACE = "_non_namespaceable_";

/** The namespace by which kustomize tells objects apart. */
export function effectiveNamespace(ref: ObjectRef, schema: MergeSchema): string {
  return schema.isClusterScoped(ref) ? NO_NAMESPACE : ref.namespace || "default";
}
