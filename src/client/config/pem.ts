import { KubewrightError, printable } from "../../core/internal.js";
import { describePath, readIfWritten } from "./files.js";
import type { Section } from "./section.js";

const PEM_BLOCK = /-----BEGIN [A-Z0-9 ]+-----[^]*-----END [A-Z0-9 ]+-----/;

export function hasPem(section: Section, key: string): boolean {
  section.forbidBoth(key, `${key}-data`);
  return section.has(key) || section.has(`${key}-data`);
}

/** Reads the file that `key` names, or decodes its `-data` twin. */
export async function readPem(
  section: Section,
  key: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (!hasPem(section, key)) return undefined;
  const path = section.path(key);
  if (path === undefined) {
    const data = section.requiredText(`${key}-data`);
    const pem = PEM_BLOCK.test(data) ? data : Buffer.from(data, "base64").toString();
    if (PEM_BLOCK.test(pem)) return pem;
    throw section.invalid(`${key}-data is neither PEM nor base64 of PEM`);
  }
  const pem = await readIfWritten(path, signal);
  if (pem === undefined) {
    throw new KubewrightError(
      "KUBECONFIG_NOT_FOUND",
      `The ${key} of ${printable(section.place)} is missing or empty: ${describePath(path)}. ` +
        "Create the file, or correct the path.",
    );
  }
  if (PEM_BLOCK.test(pem)) return pem;
  throw section.invalid(`its ${key}, ${describePath(path)}, is not a PEM file`);
}
