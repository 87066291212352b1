import { KubewrightError, printable } from "../../core/internal.js";
import { countValues, MIB, sizeOfText } from "../../manifest/internal.js";

const MAX_BYTES = 64 * MIB;
const MAX_DOCUMENTS = 100_000;
const MAX_VALUES = 2_000_000;

/** Counts what is parsed of a chart's output. One loop can print any number of small documents. */
export class OutputBudget {
  #documents = MAX_DOCUMENTS;
  #values = MAX_VALUES;
  #bytes = MAX_BYTES;

  /** Counts a file before it is parsed. */
  admitText(file: string, text: string): void {
    this.#bytes -= sizeOfText(text.trim());
    if (this.#bytes < 0) throw refusal(file, `${MAX_BYTES / MIB} MiB`);
  }

  admitDocument(file: string, document: unknown): void {
    this.#values -= countValues(document);
    if (this.#values < 0) throw refusal(file, `${MAX_VALUES} values`);
    if (--this.#documents < 0) throw refusal(file, `${MAX_DOCUMENTS} documents`);
  }
}

function refusal(file: string, limit: string): KubewrightError {
  return new KubewrightError(
    "LIMIT_EXCEEDED",
    `With ${printable(file)}, the chart's objects come to over ${limit}, which is the limit. ` +
      "Split it into several releases.",
  );
}
