import { bulletList, count, KubewrightError, printable } from "../../../core/internal.js";
import { fieldAt, type FieldPath, formatFieldPath } from "../../../manifest/internal.js";
import type { ChartInstance } from "../dependencies.js";
import { type Layer, layerToObject } from "../layer.js";
import { SchemaDocument } from "./document.js";
import { validate } from "./validate.js";

/** One way in which values break a chart's `values.schema.json`. */
export interface SchemaViolation {
  /** From the top of the values, such as `db.ports[0]`. Empty for the values as a whole. */
  readonly path: string;
  /** What the schema asks for. It never quotes the value. */
  readonly message: string;
}

/** Values that a chart's schema refuses, with the code `INVALID_VALUES`. */
export class ValuesSchemaError extends KubewrightError {
  override readonly name: string = "ValuesSchemaError";
  /** Every violation, those of subcharts' schemas too. */
  readonly violations: readonly SchemaViolation[];

  /** @internal */
  constructor(chart: string, violations: readonly SchemaViolation[]) {
    const lines = violations.map(({ path, message }) => `${path || "the values"} ${message}`);
    super(
      "INVALID_VALUES",
      `The schema of the chart ${printable(chart)} finds ${count(lines.length, "problem")} ` +
        `in the values:\n${bulletList(lines)}`,
    );
    this.violations = violations;
  }
}

/** Checks the final values against the schema of the chart and of each subchart that is on. */
export async function checkSchemas(root: ChartInstance, values: Layer): Promise<void> {
  const violations = new Map<string, SchemaViolation>();
  const used = { steps: 0 };
  let data: unknown;
  const visit = async ({ chart, subcharts }: ChartInstance, at: FieldPath): Promise<void> => {
    if (chart.schema) {
      data ??= layerToObject(values);
      const document = new SchemaDocument(chart.schema, chart.metadata.name);
      for (const fault of await validate(document, fieldAt(data, at), used)) {
        const path = formatFieldPath([...at, ...fault.path]);
        violations.set(`${path} ${fault.message}`, { path, message: printable(fault.message) });
      }
    }
    for (const subchart of subcharts) await visit(subchart, [...at, subchart.name]);
  };
  await visit(root, []);
  if (violations.size > 0) throw new ValuesSchemaError(root.name, [...violations.values()]);
}
