// `crds` names files of OpenAPI definitions, whose marks say which fields the transformers reach.
import { asRecord, isRecord, KubewrightError } from "../../core/internal.js";
import { fieldAt, MAX_DEPTH } from "../../manifest/internal.js";
import { buildError } from "../resource.js";
import { completeConfig, EMPTY_CONFIG, type FieldConfig, mergeConfigs } from "./config.js";
import type { FieldSpec, NameReference } from "./field-spec.js";

const MARKS = {
  commonAnnotations: "x-kubernetes-annotation",
  commonLabels: "x-kubernetes-label-selector",
  namePrefix: "x-kubernetes-identity",
} as const;

/** Definitions that refer to each other can spell a vast number of paths in a small file. */
const MAX_FIELDS = 100_000;

export function configFromCrds(document: unknown): FieldConfig {
  const definitions = document ?? {};
  if (!isRecord(definitions) || !Object.values(definitions).every((d) => isRecord(d ?? {}))) {
    throw buildError(
      "The file must map the names of types to OpenAPI definitions. A CustomResourceDefinition belongs in resources.",
    );
  }
  const marked = (Object.keys(MARKS) as (keyof typeof MARKS)[]).map((table) => ({
    table,
    specs: [] as FieldSpec[],
  }));
  const nameReference: NameReference[] = [];
  let visited = 0;

  const visit = (kind: string, types: readonly string[], prefix: string): void => {
    for (const [name, property] of Object.entries(propertiesOf(definitions, types.at(-1) ?? ""))) {
      if (++visited > MAX_FIELDS) {
        const message = `The definitions have more than ${MAX_FIELDS} fields, which is the limit.`;
        throw new KubewrightError("LIMIT_EXCEEDED", message);
      }
      const path = prefix + name;
      for (const { table, specs } of marked) {
        if (markOf(property, MARKS[table]) !== undefined) specs.push({ kind, path });
      }
      const [version, target, key = "name"] = ["api-version", "kind", "name-key"].map((part) =>
        markOf(property, `x-kubernetes-object-ref-${part}`),
      );
      if (version !== undefined && target !== undefined) {
        nameReference.push({
          version,
          kind: target,
          fieldSpecs: [{ kind, path: `${path}/${key}` }],
        });
      }
      const type = markOf(property, "$ref");
      if (type === undefined) continue;
      if (types.includes(type) || types.length > MAX_DEPTH) {
        throw buildError("A definition contains itself, or the definitions are nested too deeply.");
      }
      visit(kind, [...types, type], `${path}/`);
    }
  };

  for (const type of Object.keys(definitions)) {
    const properties = propertiesOf(definitions, type);
    if (["apiVersion", "kind", "metadata"].every((key) => Object.hasOwn(properties, key))) {
      visit(type.slice(type.lastIndexOf(".") + 1), [type], "");
    }
  }
  const tables = Object.fromEntries(marked.map(({ table, specs }) => [table, specs]));
  return mergeConfigs(EMPTY_CONFIG, completeConfig({ ...tables, nameReference }));
}

function propertiesOf(definitions: unknown, type: string): Record<string, unknown> {
  const definition = Object.entries(asRecord(fieldAt(definitions, [type])));
  const schema = definition.find(([key]) => key.toLowerCase() === "schema")?.[1];
  return asRecord(fieldAt(schema, ["properties"]));
}

/** An empty string is a mark too. */
function markOf(property: unknown, key: string): string | undefined {
  const mark = fieldAt(property, [key]);
  return typeof mark === "string" ? mark : undefined;
}
