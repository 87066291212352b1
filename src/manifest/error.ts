import {
  bulletList,
  count,
  KubewrightError,
  type ObjectRef,
  type SourceLocation,
} from "../core/internal.js";
import { formatRef, formatSource } from "./object.js";

/** One thing that is wrong with the manifests. */
export interface ManifestProblem {
  /** What is wrong and how to mend it. It quotes no value. */
  readonly message: string;
  /** Where it is, if the manifest came from text or a file. */
  readonly source?: SourceLocation;
  /** The object at fault, if it is whole enough to be named. */
  readonly ref?: ObjectRef;
}

/** Manifests that cannot be applied, with the code `INVALID_MANIFEST`. Nothing has been written. */
export class ManifestError extends KubewrightError {
  override readonly name: string = "ManifestError";
  /** Every problem found. The error's own `ref` and `source` are those of the first. */
  readonly problems: readonly ManifestProblem[];

  constructor(problems: readonly ManifestProblem[]) {
    const list = bulletList(problems.map(formatProblem));
    super("INVALID_MANIFEST", `The manifests have ${count(problems.length, "problem")}:\n${list}`, {
      ref: problems[0]?.ref,
      source: problems[0]?.source,
    });
    this.problems = problems;
  }
}

function formatProblem({ message, source, ref }: ManifestProblem): string {
  return [source && formatSource(source), ref && formatRef(ref), message]
    .filter((part) => part !== undefined)
    .join(": ");
}
