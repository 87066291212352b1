import { type Provenance, type Resource, textMap } from "../resource.js";

const ORIGIN = "config.kubernetes.io/origin";
const TRANSFORMATIONS = "alpha.config.kubernetes.io/transformations";
const MANAGED_BY = { "app.kubernetes.io/managed-by": "kustomize-v5.8.1" };

/** Kustomize's own notes, which it removes even if the input had them. */
const BOOKKEEPING = [
  ORIGIN,
  TRANSFORMATIONS,
  "config.k8s.io/id",
  "config.kubernetes.io/index",
  "config.kubernetes.io/path",
  ...["id", "index", "path", "seqindent"].map((name) => `internal.config.kubernetes.io/${name}`),
];

/** Writes what `buildMetadata` asks for. */
export function setBuildMetadata(resource: Resource, options: readonly string[]): void {
  const { object, madeBy, transformedBy } = resource;
  const annotations = textMap(object.metadata.annotations);
  for (const key of BOOKKEEPING) Reflect.deleteProperty(annotations, key);
  if (madeBy && options.includes("originAnnotations")) annotations[ORIGIN] = toYaml(madeBy, "", "");
  if (transformedBy.length > 0) {
    annotations[TRANSFORMATIONS] = transformedBy.map((each) => toYaml(each, "- ", "  ")).join("");
  }
  object.metadata.annotations = annotations;
  if (options.includes("managedByLabel")) {
    object.metadata.labels = { ...object.metadata.labels, ...MANAGED_BY };
  }
}

function toYaml(provenance: Provenance, firstIndent: string, indent: string): string {
  const { path, configuredIn, configuredBy } = provenance;
  const lines = [
    ...(path ? [`path: ${path}`] : []),
    ...(configuredIn ? [`configuredIn: ${configuredIn}`] : []),
    ...(configuredBy ? ["configuredBy:"] : []),
    ...Object.entries(configuredBy ?? {}).map(([key, value]) => `  ${key}: ${value}`),
  ];
  return lines.map((line, index) => `${index === 0 ? firstIndent : indent}${line}\n`).join("");
}
