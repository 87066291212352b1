import type { Change } from "../../core/change.js";
import { KubewrightError } from "../../core/error.js";
import { fieldAt } from "../../manifest/field-path.js";
import { redact } from "../../manifest/secrets.js";
import { maskValues } from "../operations/status/mask.js";
import type { Values } from "../values/tree.js";

/** Makes a failure of `step` say what had been changed before it. */
export async function afterChanges<T>(changes: readonly Change[], step: Promise<T>): Promise<T> {
  try {
    return await step;
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ changes: [...changes, ...error.changes] });
  }
}

/** The schema and the templates quote the values that they refuse, not knowing which are secret. */
export function withoutSecrets(error: unknown, values: Values): unknown {
  if (!(error instanceof KubewrightError)) return error;
  const message = redact(error.message, secretsIn(values, maskValues(values)));
  if (message === error.message) return error;
  const { code, ref, source, changes } = error;
  return new KubewrightError(code, message, { ref, source, changes });
}

function secretsIn(value: unknown, masked: unknown): string[] {
  if (typeof value !== "object") return masked === "***" ? [String(value as string)] : [];
  return Object.entries(value ?? {}).flatMap(([key, item]) =>
    secretsIn(item, fieldAt(masked, [key])),
  );
}
