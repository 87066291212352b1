import { KubewrightError, printable } from "../../core/internal.js";
import { MIB } from "../../manifest/internal.js";
import { isDict, isList, type Value } from "../template/value.js";
import { MAX_VALUES_DEPTH } from "./layer.js";

const MAX_BYTES = 128 * MIB;
/** Subcharts and imports put values further down than their source had them. */
const MAX_DEPTH = MAX_VALUES_DEPTH + 100;
/** About what V8 needs. */
const BYTES_PER_ENTRY = 40;
const BYTES_PER_MAP = 200;

/**
 * What may be copied to give a chart its values. Aliases, globals and imports each multiply them, so
 * a small chart could ask for any amount. Text counts each time, since a record spells it out.
 */
export class ValuesBudget {
  #left = MAX_BYTES;

  constructor(private readonly subject = "The values") {}

  /** Counts one entry of a map, without what is in its value. */
  countEntry(key: string, value?: Value): void {
    const content = typeof value === "string" ? value.length : isDict(value) ? BYTES_PER_MAP : 0;
    this.#left -= BYTES_PER_ENTRY + key.length + content;
    if (this.#left < 0) throw this.#refusal(`take over ${MAX_BYTES / MIB} MiB`);
  }

  /** Counts a whole value, and gives it back. */
  count<T extends Value>(value: T): T {
    this.#count("", value, 0);
    return value;
  }

  #count(key: string, value: Value, depth: number): void {
    if (depth > MAX_DEPTH) throw this.#refusal(`are nested over ${MAX_DEPTH} deep`);
    this.countEntry(key, value);
    if (isDict(value)) for (const [name, child] of value) this.#count(name, child, depth + 1);
    else if (isList(value)) for (const item of value) this.#count("", item, depth + 1);
  }

  #refusal(excess: string): KubewrightError {
    return new KubewrightError(
      "LIMIT_EXCEEDED",
      `${printable(this.subject)} ${excess} with their copies for subcharts, aliases, globals and ` +
        "imports, which is the limit. Make them smaller, or split the chart into several releases.",
    );
  }
}
