import { KubewrightError, type SourceLocation } from "../core/internal.js";
import {
  type FieldPath,
  formatFieldPath,
  formatSource,
  type Origin,
} from "../manifest/internal.js";

/** A place in a kustomization, or in a file of settings that it names, such as `patches[2]`. */
export class Entry {
  readonly #locate: Origin["locate"];
  readonly #path: FieldPath;

  constructor(locate: Origin["locate"], path: FieldPath = []) {
    this.#locate = locate;
    this.#path = path;
  }

  at(...steps: FieldPath): Entry {
    return new Entry(this.#locate, [...this.#path, ...steps]);
  }

  get source(): SourceLocation {
    return this.#locate(this.#path);
  }

  /** Finds the lines of YAML that is the text of this entry. A block starts below its key. */
  linesOf(text: string): (line: number) => SourceLocation {
    const isBelow = text.includes("\n") && typeof this.#path.at(-1) === "string";
    return (line) => ({ ...this.source, line: this.source.line + line - (isBelow ? 0 : 1) });
  }

  /** `base/kustomization.yaml:7: patches[2]: message` */
  describe(message: string): string {
    return [formatSource(this.source), formatFieldPath(this.#path), message]
      .filter((part) => part !== "")
      .join(": ");
  }

  error(message: string): KubewrightError {
    const { source } = this;
    return new KubewrightError("INVALID_KUSTOMIZATION", this.describe(message), { source });
  }

  /** Runs the work that this entry asks for, and names the entry in its failure. */
  async run<T>(work: () => T | Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw this.#blame(error);
    }
  }

  #blame(error: unknown): unknown {
    if (!(error instanceof KubewrightError)) return error;
    if (error.code === "ABORTED" || error.code === "TIMEOUT") return error;
    const isBadInput = ["INVALID_PATCH", "INVALID_OPTION"].includes(error.code);
    return error.amend({
      code: isBadInput ? "INVALID_KUSTOMIZATION" : error.code,
      message: this.describe(error.message),
      source: error.source ?? this.source,
    });
  }
}
