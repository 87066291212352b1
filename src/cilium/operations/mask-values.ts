import { isRecord, type Json } from "../../core/internal.js";
import type { Values } from "../values/tree.js";

const SECRET_NAME = /(secret|password|token|(access|api|private)[-_]?key)$/i;
/** These name a Secret, and hold none. */
const REFERENCE_NAME = /^(existing|use)secret$/i;

/** Stored values as JSON, with `***` for private keys and credentials. */
export function maskValues(table: Values, path: readonly string[] = []): Record<string, Json> {
  // An environment variable says what it holds in the field beside its value.
  const nameOf = (key: string): string =>
    key === "value" && typeof table["name"] === "string" ? table["name"] : key;
  return Object.fromEntries(
    Object.entries(table).map(([key, value]) => [key, mask(value, [...path, nameOf(key)])]),
  );
}

function mask(value: unknown, path: readonly string[]): Json {
  if (Array.isArray(value)) return value.map((item) => mask(item, path));
  if (isRecord(value)) return maskValues(value, path);
  if (value === null || value === "" || typeof value === "boolean") return value;
  if (isSecretPath(path) || (typeof value === "string" && holdsPrivateKey(value))) return "***";
  return typeof value === "bigint" ? String(value) : (value as Json);
}

function isSecretPath(path: readonly string[]): boolean {
  const name = path.at(-1) ?? "";
  if (name === "key") return path.includes("tls") && !path.includes("caBundle");
  return SECRET_NAME.test(name) && !REFERENCE_NAME.test(name);
}

function holdsPrivateKey(text: string): boolean {
  return [text, Buffer.from(text, "base64").toString()].some((form) =>
    form.includes("PRIVATE KEY"),
  );
}
