import { KubewrightError, printable } from "../../core/internal.js";
import { AliasBudget, countValues, MIB } from "../../manifest/internal.js";

/** The first is Helm's own. `docs/charts.md` states all of them. */
export const MAX_CHART_BYTES = 100 * MIB;
const MAX_FILE_BYTES = 32 * MIB;
const MAX_FILES = 20_000;
const MAX_SUBCHART_DEPTH = 20;
const MAX_FETCHED = 1000;
const MAX_METADATA_BYTES = 8 * MIB;
const MAX_PARSED_BYTES = 32 * MIB;
const MAX_NAMESAKES = 32;
const MAX_VALUES = 250_000;

/** The bytes, files and YAML aliases that a chart may still use. Its subcharts share them. */
export class ChartLimits {
  readonly aliases = new AliasBudget();
  #bytes = MAX_CHART_BYTES;
  #files = MAX_FILES;
  #values = MAX_VALUES;
  #parsedBytes = MAX_PARSED_BYTES;
  #metadataBytes = MAX_METADATA_BYTES;
  #fetched = MAX_FETCHED;

  constructor(private readonly chart: string) {}

  get bytes(): number {
    return this.#bytes;
  }

  spendBytes(size: number): void {
    this.#bytes -= size;
    if (this.#bytes < 0) throw this.tooLarge();
  }

  /** Counts a file or a folder. */
  admit(name: string, size: number): void {
    if (--this.#files < 0) throw this.refusal(`has over ${MAX_FILES} files`);
    if (size > MAX_FILE_BYTES) {
      throw this.refusal(`has a file, ${printable(name)}, of over ${MAX_FILE_BYTES / MIB} MiB`);
    }
  }

  /** Counts a file such as `values.yaml` and what it holds, and gives that back. */
  admitParsed(file: Buffer | undefined, documents: unknown[]): unknown[] {
    this.#parsedBytes -= file?.length ?? 0;
    if (this.#parsedBytes < 0)
      throw this.refusal(`has over ${MAX_PARSED_BYTES / MIB} MiB of values`);
    this.#values -= countValues(documents) - 1;
    if (this.#values < 0) throw this.refusal(`has over ${MAX_VALUES} values`);
    return documents;
  }

  /** Counts a `Chart.yaml` or `requirements.yaml`, whose text is gone over many times. */
  admitMetadata(file: Buffer | undefined): void {
    this.#metadataBytes -= file?.length ?? 0;
    if (this.#metadataBytes < 0)
      throw this.refusal(`has over ${MAX_METADATA_BYTES / MIB} MiB of metadata`);
  }

  /** Each dependency's range is tried on every subchart of its name. */
  checkNamesakes(name: string, count: number): void {
    if (count <= MAX_NAMESAKES) return;
    throw this.refusal(`has over ${MAX_NAMESAKES} versions of the subchart ${printable(name)}`);
  }

  /** Counts a dependency that is read from outside the chart. */
  admitDependency(): void {
    if (--this.#fetched < 0) throw this.refusal(`needs over ${MAX_FETCHED} dependencies`);
  }

  checkDepth(depth: number): void {
    if (depth > MAX_SUBCHART_DEPTH) {
      throw this.refusal(`has subcharts nested over ${MAX_SUBCHART_DEPTH} deep`);
    }
  }

  tooLarge(): KubewrightError {
    return this.refusal(`unpacks to over ${MAX_CHART_BYTES / MIB} MiB`);
  }

  private refusal(excess: string): KubewrightError {
    return new KubewrightError(
      "LIMIT_EXCEEDED",
      `The chart ${printable(this.chart)} ${excess}, which is the limit. ` +
        "Remove what it does not need, or list that in .helmignore.",
    );
  }
}
