import { KubewrightError, printable } from "../../core/internal.js";
import { MIB } from "../../manifest/internal.js";
import type { Chart, ChartDependency, ChartMetadata } from "../chart/chart.js";
import { MAX_CHART_BYTES } from "../chart/limits.js";
import { ValuesBudget } from "./budget.js";
import { layerFromJson } from "./layer.js";

/** Aliases at each level multiply, so a small chart could ask for any number. */
const MAX_INSTANCES = 1000;
const MAX_TEMPLATES = 100_000;

/** What the uses of subcharts may still take. Each alias counts as another copy. */
export class InstanceLimits {
  readonly values: ValuesBudget;
  #instances = MAX_INSTANCES;
  #templates = MAX_TEMPLATES;
  #bytes = MAX_CHART_BYTES;

  constructor(private readonly chart: string) {
    this.values = new ValuesBudget(`The values of ${chart}`);
  }

  checkListed(dependencies: readonly ChartDependency[]): void {
    if (dependencies.length > MAX_INSTANCES) throw this.#refusal(`${MAX_INSTANCES} subcharts`);
  }

  /** Counts a subchart, even one that is off. */
  admit(metadata: ChartMetadata): void {
    if (--this.#instances < 0) throw this.#refusal(`${MAX_INSTANCES} subcharts`);
    this.values.count(layerFromJson(metadata));
  }

  /** Counts the files that are read anew for each use, under a path that starts with `prefix`. */
  admitFiles({ templates, files, schema }: Chart, prefix: string): void {
    const crds = files.filter(({ name }) => name.startsWith("crds/"));
    this.#templates -= templates.length + crds.length;
    if (this.#templates < 0) throw this.#refusal(`${MAX_TEMPLATES} templates and CRD files`);
    this.#bytes -= schema?.length ?? 0;
    for (const { name, data } of [...templates, ...crds]) {
      this.#bytes -= prefix.length + name.length + data.length;
    }
    if (this.#bytes < 0) {
      throw this.#refusal(`${MAX_CHART_BYTES / MIB} MiB of templates, CRDs and schemas`);
    }
  }

  #refusal(limit: string): KubewrightError {
    return new KubewrightError(
      "LIMIT_EXCEEDED",
      `The chart ${printable(this.chart)} uses over ${limit}, aliases included, which is the ` +
        "limit. Split it into several releases.",
    );
  }
}
