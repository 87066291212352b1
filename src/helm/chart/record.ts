import { asRecord, isRecord } from "../../core/internal.js";
import { type Chart, type ChartFile, type ChartMetadata, invalidChart } from "./chart.js";
import { readMetadata } from "./metadata.js";

interface StoredFile {
  readonly name: string;
  /** Base64. */
  readonly data: string;
}

/** The `chart` of a release record, ready for `stringifyJson`. Helm stores no subcharts. */
interface StoredChart {
  readonly metadata: ChartMetadata;
  readonly lock: Readonly<Record<string, unknown>> | null;
  readonly templates: readonly StoredFile[];
  readonly values: Readonly<Record<string, unknown>>;
  /** Base64. */
  readonly schema: string | null;
  readonly files: readonly StoredFile[];
}

export function chartToRecord(chart: Chart): StoredChart {
  const store = ({ name, data }: ChartFile): StoredFile => ({
    name,
    data: data.toString("base64"),
  });
  return {
    metadata: chart.metadata,
    lock: chart.lock ?? null,
    templates: chart.templates.map(store),
    values: chart.values,
    schema: chart.schema?.toString("base64") ?? null,
    files: chart.files.map(store),
  };
}

/** Reads the `chart` of a record that Helm or we wrote. Throws `INVALID_CHART`. */
export function chartFromRecord(stored: unknown): Chart {
  const where = "The chart in the release's record";
  if (!isRecord(stored) || !isRecord(stored.metadata)) {
    throw invalidChart(where, "is missing. Name the chart to use.");
  }
  const restore = (files: unknown): ChartFile[] =>
    (Array.isArray(files) ? files : [])
      .filter(isRecord)
      .map(({ name, data }) => ({ name: String(name), data: decode(data) ?? Buffer.alloc(0) }));
  return {
    metadata: readMetadata(stored.metadata, where),
    lock: isRecord(stored.lock) ? stored.lock : undefined,
    templates: restore(stored.templates),
    values: asRecord(stored.values),
    schema: decode(stored.schema),
    files: restore(stored.files),
    subcharts: [],
  };
}

function decode(base64: unknown): Buffer | undefined {
  return typeof base64 === "string" ? Buffer.from(base64, "base64") : undefined;
}
