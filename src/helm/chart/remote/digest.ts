import { createHash } from "node:crypto";
import { KubewrightError } from "../../../core/internal.js";

export function isDigest(text: unknown): text is string {
  return typeof text === "string" && /^sha256:[\da-f]{64}$/.test(text);
}

export function digestOf(data: Buffer | string): string {
  return `sha256:${createHash("sha256").update(data).digest("hex")}`;
}

export function checkDigest(data: Buffer, expected: string | undefined, where: string): void {
  const actual = digestOf(data);
  if (expected === undefined || actual === expected) return;
  throw new KubewrightError(
    "CHART_DOWNLOAD_FAILED",
    `The download of ${where} has the digest ${actual}, where ${expected} was expected. ` +
      "It was damaged or replaced: try again, and if this stays, ask its publisher.",
  );
}
