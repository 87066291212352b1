import { chartFiles, chartFolder, subchart } from "../render/oracle.js";

const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));
const aliases = (name: string, count: number) => ({
  dependencies: times(count, (index) => ({ name, version: "1.0.0", alias: `a${index}` })),
});
const table = (count: number) => Object.fromEntries(times(count, (i) => [`k${i}`, { v: i }]));
const valuesOf = (values: object) => ({ "values.yaml": JSON.stringify(values) });
const aliased = (count: number, files: Record<string, string>, more = {}, metadata = {}) =>
  chartFolder({ ...subchart("sub", files, metadata), ...more }, aliases("sub", count));

const printing = (template: string) => chartFolder({ "templates/a.yaml": template });

function importing(imports: object[], depth: number, prefix = ""): Record<string, string> {
  if (depth === 0) return chartFiles("sub", valuesOf({ t: table(10) }), {}, prefix);
  const dependencies = [{ name: "sub", version: "1.0.0", "import-values": imports }];
  return {
    ...chartFiles("sub", {}, { dependencies }, prefix),
    ...importing(imports, depth - 1, `${prefix}charts/sub/`),
  };
}

/** An umbrella of 500 aliases, each with 300 values and a subchart of its own. */
export const largeUmbrella = () =>
  aliased(
    500,
    { ...valuesOf(table(150)), ...chartFiles("leaf", {}, {}, "charts/leaf/") },
    { "templates/NOTES.txt": "{{ .Values.a499.k149.v }}" },
    aliases("leaf", 1),
  );

/** Small charts that would need gigabytes, each with the limit that stops it. */
export const MULTIPLYING: Record<string, [limit: string, make: () => string]> = {
  "aliases of large values": ["128 MiB", () => aliased(1000, valuesOf(table(10_000)))],
  "aliases of a long text": ["128 MiB", () => aliased(1000, valuesOf({ a: "x".repeat(1e6) }))],
  "aliases of a long list": [
    "128 MiB",
    () => aliased(1000, valuesOf({ a: times(1e4, () => ({})) })),
  ],
  "aliases of large metadata": [
    "128 MiB",
    () => aliased(1000, {}, {}, { keywords: times(50_000, String) }),
  ],
  "globals for many aliases": [
    "128 MiB",
    () => aliased(1000, {}, valuesOf({ global: { a: { b: table(10_000) } } })),
  ],
  "aliases of unlisted subcharts": [
    "1000 subcharts",
    () => aliased(500, Object.assign({}, ...times(50, (i) => subchart(`leaf${i}`)))),
  ],
  "aliases of many templates": [
    "100000 templates",
    () => aliased(1000, Object.fromEntries(times(200, (i) => [`templates/${i}.yaml`, ""]))),
  ],
  "aliases of large CRDs": ["100 MiB", () => aliased(1000, { "crds/a.yaml": "#".repeat(1e6) })],
  "subcharts with many values": [
    "250000 values",
    () =>
      chartFolder(
        Object.assign(
          {},
          ...times(30, (i) => subchart(`s${i}`, { "values.yaml": `a: [${"{},".repeat(2e5)}]` })),
        ),
      ),
  ],
  "many versions of a subchart": [
    "32 versions",
    () =>
      chartFolder(
        Object.assign(
          {},
          ...times(33, (i) => chartFiles("sub", {}, { version: `1.0.${i}` }, `charts/${i}/`)),
        ),
      ),
  ],
  "long metadata": ["8 MiB", () => chartFolder({}, { description: "a ".repeat(5e6) })],
  "a schema of many values": [
    "1000000 values",
    () => chartFolder({ "values.schema.json": `{"allOf":[${"{},".repeat(1e7)}{}]}` }),
  ],
  "long texts in subcharts' values": [
    "32 MiB",
    () =>
      chartFolder(
        Object.assign(
          {},
          ...times(3, (i) => subchart(`s${i}`, { "values.yaml": `a: €${"x".repeat(3e7)}` })),
        ),
      ),
  ],
  "long texts in the output": [
    "64 MiB",
    () => printing('{{ range until 90 }}\n---\na: €{{ repeat 1000000 "x" }}{{ end }}'),
  ],
  "many documents": ["100000 documents", () => printing('{{ repeat 10000000 "---\\n#\\n" }}')],
  "many large documents": [
    "2000000 values",
    () => printing('{{ range until 70 }}\n---\na: [{{ repeat 300000 "{}," }}]{{ end }}'),
  ],
  "aliases of CRDs with many values": [
    "2000000 values",
    () => aliased(1000, { "crds/a.yaml": `a: [${"{},".repeat(3e4)}]` }),
  ],
  "imports of imports": [
    "128 MiB",
    () =>
      chartFolder(
        importing(
          times(9, (i) => ({ child: "t", parent: `t.${i}` })),
          12,
        ),
      ),
  ],
  "an import to a long path": [
    "300 deep",
    () => chartFolder(importing([{ child: "t", parent: "a.".repeat(50_000) }], 1)),
  ],
};
