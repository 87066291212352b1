import { bodyOf, describeUrl, download } from "../../client/internal.js";
import {
  bulletList,
  count,
  giveWay,
  hasCode,
  KubewrightError,
  printable,
} from "../../core/internal.js";
import {
  countJsonValues,
  fieldAt,
  type FieldPath,
  formatFieldPath,
  MIB,
} from "../../manifest/internal.js";
import {
  SchemaDocuments,
  SchemaError,
  type SchemaFault,
  validate,
  type ValidateOptions,
} from "../../schema/internal.js";
import { invalidChart } from "../chart/chart.js";
import type { ChartInstance } from "./dependencies.js";
import { type Layer, layerToObject } from "./layer.js";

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

/** Where Helm takes a chart's schema to be, which relative references start from. */
const ADDRESS = "file:///values.schema.json";
const MAX_REMOTE_SCHEMAS = 100;
const MAX_REMOTE_MIB = 32;
const MAX_SCHEMA_VALUES = 1_000_000;

/** Checks the final values against the schema of the chart and of each subchart that is on. */
export async function checkSchemas(
  root: ChartInstance,
  values: Layer,
  signal: AbortSignal,
): Promise<void> {
  const violations = new Map<string, SchemaViolation>();
  const options = { used: { steps: 0 }, fetch: schemaFetcher(signal) };
  let data: unknown;
  const visit = async ({ chart, subcharts }: ChartInstance, at: FieldPath): Promise<void> => {
    if (chart.schema) {
      await giveWay(signal);
      data ??= layerToObject(values);
      const { name } = chart.metadata;
      for (const fault of await findFaults(name, chart.schema, fieldAt(data, at), options)) {
        const path = formatFieldPath([...at, ...fault.path]);
        violations.set(`${path} ${fault.message}`, { path, message: printable(fault.message) });
      }
    }
    for (const subchart of subcharts) await visit(subchart, [...at, subchart.name]);
  };
  await visit(root, []);
  if (violations.size > 0) throw new ValuesSchemaError(root.name, [...violations.values()]);
}

async function findFaults(
  chart: string,
  schema: Buffer,
  values: unknown,
  options: ValidateOptions,
): Promise<SchemaFault[]> {
  try {
    const documents = new SchemaDocuments(parseSchema(schema, "is not valid JSON"), ADDRESS);
    return await validate(documents, values, options);
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    if (!error.isLimit) {
      const advice = "Correct the schema, or set skipSchemaValidation.";
      throw invalidChart(`${chart}/values.schema.json`, `${error.message}. ${advice}`);
    }
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      `The schema of the chart ${printable(chart)} ${error.message}, which is the limit. ` +
        "Look for a reference that leads back to itself, or set skipSchemaValidation.",
    );
  }
}

function parseSchema(bytes: Buffer, problem: string, parsed = { values: 0 }): unknown {
  parsed.values += countJsonValues(bytes);
  if (parsed.values > MAX_SCHEMA_VALUES) {
    throw new SchemaError(`holds over ${MAX_SCHEMA_VALUES} values`, true);
  }
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new SchemaError(problem);
  }
}

/** Downloads each schema once, and sends no login: the chart's author chose the address. */
function schemaFetcher(signal: AbortSignal): (address: string) => Promise<unknown> {
  const fetched = new Map<string, unknown>();
  const parsed = { values: 0 };
  let bytes = 0;
  return async (address) => {
    if (fetched.has(address) || !/^https?:/.test(address) || !URL.canParse(address)) {
      return fetched.get(address);
    }
    if (fetched.size === MAX_REMOTE_SCHEMAS) {
      throw new SchemaError(`refers to over ${MAX_REMOTE_SCHEMAS} remote schemas`, true);
    }
    const url = new URL(address);
    const body = await downloadSchema(url, signal);
    bytes += body.length;
    if (bytes > MAX_REMOTE_MIB * MIB) {
      throw new SchemaError(`refers to over ${MAX_REMOTE_MIB} MiB of remote schemas`, true);
    }
    const schema = parseSchema(
      body,
      `refers to ${describeUrl(url)}, which is not valid JSON`,
      parsed,
    );
    fetched.set(address, schema);
    return schema;
  };
}

async function downloadSchema(url: URL, signal: AbortSignal): Promise<Buffer> {
  try {
    return bodyOf(
      await download({
        url,
        authorize: () => Promise.resolve(undefined),
        compress: true,
        maxBytes: MAX_REMOTE_MIB * MIB,
        certificateAuthority: undefined,
        signal,
      }),
    );
  } catch (error) {
    if (!hasCode(error, "CHART_DOWNLOAD_FAILED")) throw error;
    const reason =
      "The chart's values.schema.json refers to it. skipSchemaValidation does without.";
    throw error.amend({ message: `${error.message}\n${reason}` });
  }
}
