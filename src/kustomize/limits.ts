// A base counts each time that it is included, so a few folders can stand for a vast build.
import { KubewrightError } from "../core/internal.js";
import { MIB } from "../manifest/internal.js";

export const MAX_NESTING = 100;
export const MAX_KUSTOMIZATIONS = 50_000;
export const MAX_OBJECTS = 100_000;
const MAX_TOTAL_MIB = 256;

export function checkTotalSize(bytes: number): void {
  if (bytes <= MAX_TOTAL_MIB * MIB) return;
  throw overLimit(`Counting each use of a file, the build reads more than ${MAX_TOTAL_MIB} MiB`);
}

export function overLimit(fact: string): KubewrightError {
  return new KubewrightError("LIMIT_EXCEEDED", `${fact}, which is the limit. Split it.`);
}
