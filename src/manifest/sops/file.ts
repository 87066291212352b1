import { isRecord } from "../../core/internal.js";
import { hasSopsMetadata } from "../check.js";
import { fieldAt, type FieldPath } from "../field-path.js";
import { parseDocuments } from "../yaml.js";

/** The signature in the dotenv form and in the INI form. */
const SIGNATURE_LINE = /^(?:sops_mac=|mac *= *)ENC\[AES256_GCM,/m;
const ASSIGNMENT = /^[ \t]*(?:export )?[^\s=#;]+[ \t]*=(.*[^=\s].*)$/s;

/**
 * Whether SOPS encrypted the file, in any of its forms. A SOPS document further down, or a
 * SopsSecret, is there for an operator to decrypt.
 */
export function isSopsFile(text: string): boolean {
  if (!text.includes("sops") || !text.includes("mac")) return false;
  return SIGNATURE_LINE.test(text) || documentsIn(text).some(isSopsDocument);
}

function isSopsDocument(value: unknown): boolean {
  return hasSopsMetadata(value) && fieldAt(value, ["kind"]) !== "SopsSecret";
}

/** What the plain text of a SOPS file shows, and its encrypted text does not. */
export function revealedValues(encrypted: string, plain: string): string[] {
  if (SIGNATURE_LINE.test(encrypted)) {
    const open = new Set(linesOf(encrypted));
    return assignedValues(linesOf(plain).filter((line) => !open.has(line)));
  }
  const before = documentsIn(encrypted);
  const after = documentsIn(plain);
  const values = after.flatMap((document, index) =>
    leavesOf(document).flatMap(({ path, value }) =>
      fieldAt(before[index], path) === value || isIdentity(document, path) ? [] : String(value),
    ),
  );
  // The binary form holds a whole file of any format as one value.
  const isBinary = before.length === 1 && Object.keys(before[0] ?? {}).join() === "data,sops";
  return isBinary ? [plain, ...values, ...assignedValues(linesOf(plain))] : values;
}

function documentsIn(text: string): unknown[] {
  return parseDocuments(text, { endLastLine: true }).flatMap((document) =>
    "value" in document && document.value !== null ? [document.value] : [],
  );
}

function linesOf(text: string): string[] {
  return text.split(/\r?\n/);
}

function assignedValues(lines: readonly string[]): string[] {
  return lines.flatMap((line) => {
    const value = ASSIGNMENT.exec(line)?.[1]?.trim();
    return value === undefined ? [] : [value, value.replace(/^(["'])(.*)\1$/, "$2")];
  });
}

/** A string or a number, with the way to it. */
export interface Leaf {
  readonly path: FieldPath;
  readonly value: string | number | bigint;
}

/** Booleans are left out: to mask each `true` would hide most of a plan. */
export function leavesOf(value: unknown, path: FieldPath = []): Leaf[] {
  if (typeof value === "string" || typeof value === "number" || typeof value === "bigint") {
    return [{ path, value }];
  }
  if (Array.isArray(value)) return value.flatMap((item, at) => leavesOf(item, [...path, at]));
  if (!isRecord(value)) return [];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, [...path, key]));
}

/** Whether the field names an object. SOPS encrypts those too, but every report has to show them. */
export function isIdentity(document: unknown, path: FieldPath): boolean {
  if (!isRecord(document) || !("apiVersion" in document && "kind" in document)) return false;
  const [first, second, ...rest] = path;
  if (first === "items" && typeof second === "number") {
    return isIdentity(fieldAt(document, [first, second]), rest);
  }
  if (first === "metadata") return second === "name" || second === "namespace";
  return first === "apiVersion" || first === "kind";
}
