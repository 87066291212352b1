import { KubewrightError } from "../../core/internal.js";
import { MAX_DEPTH, MIB } from "../../manifest/internal.js";

const MAX_COPIED_MIB = 128;
/** Roughly what a value takes in memory besides its text. */
const VALUE_SIZE = 32;

/** Counts what is copied. A copy of a copy doubles, so a few lines could fill all memory. */
export class Growth {
  #size = 0;

  add(value: unknown, depth = 0): void {
    this.#size += VALUE_SIZE + (typeof value === "string" ? value.length : 0);
    if (this.#size > MAX_COPIED_MIB * MIB) throw tooMuch(`come to more than ${MAX_COPIED_MIB} MiB`);
    if (typeof value !== "object" || value === null) return;
    if (depth >= MAX_DEPTH) throw tooMuch(`are nested more than ${MAX_DEPTH} levels deep`);
    for (const part of Object.values(value)) this.add(part, depth + 1);
  }
}

function tooMuch(excess: string): KubewrightError {
  return new KubewrightError("LIMIT_EXCEEDED", `The copied values ${excess}, which is the limit.`);
}
