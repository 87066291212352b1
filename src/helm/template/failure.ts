import { bulletList, KubewrightError, MemoryShortage, printable } from "../../core/internal.js";
import { TemplateError } from "./function.js";
import { LimitError, MemoryError } from "./limits.js";
import { ParseError } from "./syntax/code.js";

/** A line of a file or, with no file, of a string that was given to `tpl`. */
interface Place {
  readonly file: string | undefined;
  readonly line: number;
}

const LONGEST_REASON = 4000;

/** A failure on its way out through the templates that were running. */
export class Failure extends Error {
  /** Innermost first. */
  readonly places: Place[] = [];

  constructor(
    reason: string,
    readonly pastLimit: boolean,
    cause?: MemoryShortage,
  ) {
    super(reason, { cause });
  }

  toError(): KubewrightError {
    const [first = "A template", ...callers] = this.places.map(({ file, line }) =>
      file === undefined ? `line ${line} of the text given to tpl` : `${printable(file)}:${line}`,
    );
    // What a chart says through `fail` often has several lines.
    const reason = this.message
      .slice(0, LONGEST_REASON)
      .trimEnd()
      .split(/\r?\n/)
      .map(printable)
      .join("\n");
    const lines = [`${first}: ${reason}`];
    if (callers.length > 0)
      lines.push(bulletList([...new Set(callers)].map((place) => `called from ${place}`)));
    lines.push(
      this.pastLimit
        ? "Look for a loop or a recursion that does not end, or a value that keeps growing."
        : "Check the values that this line uses, or correct the template.",
    );
    const code = this.pastLimit ? "LIMIT_EXCEEDED" : "RENDER_FAILED";
    const source = this.places.find(({ file }) => file !== undefined);
    return new KubewrightError(code, lines.join("\n"), { source, cause: this.cause });
  }
}

/** Notes that a template's failure passed through this place. Any other error is left alone. */
export function locate(error: unknown, file: string | undefined, line: number): unknown {
  const failure = asFailure(error);
  failure?.places.push({ file, line: error instanceof ParseError ? error.line : line });
  return failure ?? error;
}

function asFailure(error: unknown): Failure | undefined {
  if (error instanceof Failure) return error;
  if (error instanceof ParseError) return new Failure(error.message, error.pastLimit);
  if (error instanceof TemplateError) return new Failure(error.message, false);
  if (error instanceof MemoryError) return new Failure(error.message, true, new MemoryShortage());
  // V8's own limits, should the caller have left little stack, or a string outgrow the heap's.
  if (error instanceof LimitError || error instanceof RangeError)
    return new Failure(error.message, true);
  return undefined;
}
