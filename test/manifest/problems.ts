import { ManifestError } from "../../src/manifest/error.js";

/** The `ManifestError` that `run` throws or rejects with. */
export async function refusal(run: () => unknown): Promise<ManifestError> {
  try {
    await run();
  } catch (error) {
    if (error instanceof ManifestError) return error;
    throw error;
  }
  throw new Error("The input was accepted.");
}

export function configMap(name: string, rest = ""): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;
}
