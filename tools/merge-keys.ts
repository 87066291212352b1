// Writes src/patch/tables/ from the schemas of real API servers: `npx tsx tools/merge-keys.ts`.
import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { format, resolveConfig } from "prettier";
import { tableOfOpenApi } from "../src/patch/openapi.js";
import { type FieldRule, MergeSchema, type SchemaTable } from "../src/patch/schema.js";
import { startLocalCluster } from "./local-cluster/cluster.js";

/** The version whose schema is built into kustomize. */
const OF_KUSTOMIZE = "1.21.2";
const NEWEST = "1.34.3";

async function tableOfServer(version: string): Promise<SchemaTable> {
  process.env.KUBEWRIGHT_KUBERNETES_VERSION = version;
  const local = await startLocalCluster({ controllers: false });
  try {
    return tableOfOpenApi(await local.api.get("/openapi/v2"));
  } finally {
    await local.stop();
  }
}

function sorted<T>(entries: [string, T][]): Record<string, T> {
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function withFields(
  { types }: SchemaTable,
  isKept: (rule: FieldRule, type: string, field: string) => boolean,
): SchemaTable["types"] {
  const kept = Object.entries(types).flatMap(
    ([type, fields]): [string, (typeof types)[string]][] => {
      const rules = Object.entries(fields).filter(([field, rule]) => isKept(rule, type, field));
      return rules.length > 0 ? [[type, sorted(rules)]] : [];
    },
  );
  return sorted(kept);
}

/** Keeps only the fields that lead from a kind to a list that merges. */
function pruned(table: SchemaTable): SchemaTable {
  const leading = new Set<string | undefined>();
  const leads = (rule: FieldRule): boolean => !!rule.mergeKeys || leading.has(rule.type);
  for (let size = -1; size < leading.size;) {
    size = leading.size;
    for (const type of Object.keys(withFields(table, leads))) leading.add(type);
  }
  // Lists of objects are unpacked before any patch sees them.
  const kinds = Object.entries(table.kinds).filter(
    ([kind, type]) => leading.has(type) && !kind.endsWith("List"),
  );
  const reached = new Set<string | undefined>(kinds.map(([, type]) => type));
  for (const type of reached) {
    for (const rule of Object.values(table.types[type ?? ""] ?? {})) reached.add(rule.type);
  }
  const types = withFields(table, (rule, type) => reached.has(type) && leads(rule));
  const shortened = Object.entries(types).map(([type, fields]): [string, typeof fields] => [
    type,
    sorted(
      Object.entries(fields).map(([field, rule]): [string, FieldRule] => [
        field,
        leading.has(rule.type) ? rule : { mergeKeys: rule.mergeKeys },
      ]),
    ),
  ]);
  return {
    clusterScoped: table.clusterScoped.toSorted(),
    kinds: sorted(kinds),
    types: sorted(shortened),
  };
}

/** What `table` says and `older` does not. */
function additions(table: SchemaTable, older: SchemaTable): SchemaTable {
  const known = new MergeSchema(older);
  return {
    clusterScoped: table.clusterScoped.filter((kind) => !older.clusterScoped.includes(kind)),
    kinds: sorted(Object.entries(table.kinds).filter(([kind]) => !(kind in older.kinds))),
    types: withFields(
      table,
      (rule, type, field) => JSON.stringify(rule) !== JSON.stringify(known.ruleOf(type, field)),
    ),
  };
}

async function write(file: string, name: string, about: string, table: SchemaTable): Promise<void> {
  const path = fileURLToPath(new URL(`../src/patch/tables/${file}`, import.meta.url));
  const text = `// Written by tools/merge-keys.ts. Do not edit.
    import type { SchemaTable } from "../schema.js";

    /** ${about} */
    export const ${name}: SchemaTable = ${JSON.stringify(table)};`;
  await writeFile(path, await format(text, { ...(await resolveConfig(path)), filepath: path }));
}

const builtIn = pruned(await tableOfServer(OF_KUSTOMIZE));
const newer = additions(pruned(await tableOfServer(NEWEST)), builtIn);
await write(
  "kustomize.ts",
  "KUSTOMIZE_TABLE",
  `Kubernetes ${OF_KUSTOMIZE}, as in kustomize.`,
  builtIn,
);
await write("newer.ts", "NEWER_TABLE", `What Kubernetes ${NEWEST} adds to ${OF_KUSTOMIZE}.`, newer);
