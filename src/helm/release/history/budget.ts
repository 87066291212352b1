import { formatOwner, type Owner } from "../../../apply/internal.js";
import { KubewrightError } from "../../../core/internal.js";
import { fieldAt, MIB, sizeOfText } from "../../../manifest/internal.js";

const MAX_BYTES = 128 * MIB;
const MAX_DEPTH = 1000;
/** About what V8 needs for an object or a string beside its content. */
const BYTES_PER_VALUE = 48;

/** The memory that one reading of many records may keep. A small Secret can unpack to a lot. */
export class RecordBudget {
  #left = MAX_BYTES;

  constructor(
    private readonly subject: string,
    private readonly remedy: string,
  ) {}

  /**
   * Counts plain data, and gives it back. Its parts that equal those of `earlier` are replaced by
   * them, and so cost nothing: one revision mostly repeats the last.
   */
  keep<T>(data: T, earlier?: T): T {
    return this.#keep(data, earlier, 0) as T;
  }

  #keep(data: unknown, earlier: unknown, depth: number): unknown {
    // Equal strings are two copies until one stands for both.
    if (data === earlier) return earlier;
    if (depth > MAX_DEPTH) throw this.#refusal(`are nested over ${MAX_DEPTH} deep`);
    if (typeof data === "string") this.#left -= sizeOfText(data);
    else if (isContainer(data) && this.#keepParts(data, earlier, depth)) return earlier;
    this.#left -= BYTES_PER_VALUE;
    if (this.#left < 0) throw this.#refusal(`need over ${MAX_BYTES / MIB} MiB of memory`);
    return data;
  }

  /** Whether `earlier` has the same parts, in the same order. */
  #keepParts(data: Record<string, unknown>, earlier: unknown, depth: number): boolean {
    const keys = Object.keys(data);
    const isAlike = isContainer(earlier) && Array.isArray(data) === Array.isArray(earlier);
    const earlierKeys = isAlike ? Object.keys(earlier) : [];
    let isSame = isAlike && keys.length === earlierKeys.length;
    for (const [index, key] of keys.entries()) {
      const twin = fieldAt(earlier, [key]);
      data[key] = this.#keep(data[key], twin, depth + 1);
      if (key !== earlierKeys[index]) this.#left -= key.length;
      isSame &&= key === earlierKeys[index] && data[key] === twin;
    }
    return isSame;
  }

  #refusal(excess: string): KubewrightError {
    const message = `${this.subject} ${excess}, which is the limit. ${this.remedy}`;
    return new KubewrightError("LIMIT_EXCEEDED", message);
  }
}

/** What a call may keep of the records of one release. */
export function budgetFor(owner: Owner): RecordBudget {
  return new RecordBudget(
    `The records of the ${formatOwner(owner)}`,
    "Delete the Secrets of old revisions, but not of the deployed or the latest one.",
  );
}

function isContainer(data: unknown): data is Record<string, unknown> {
  return typeof data === "object" && data !== null;
}
