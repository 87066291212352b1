import { createHash } from "node:crypto";
import { listAt } from "../../../manifest/internal.js";
import type { Chart, ChartDependency } from "../chart.js";
import { readMetadata } from "../metadata.js";

/**
 * The version that the lock gives each dependency, or undefined if it was made for other
 * dependencies. `resolved` has a URL for each `@name`, which is what Helm takes the digest of.
 */
export function lockedVersions(
  { metadata, lock }: Chart,
  resolved: readonly ChartDependency[],
  file: string,
): (string | undefined)[] | undefined {
  const entries = readMetadata({ dependencies: listAt(lock, "dependencies") }, file);
  const locked = entries.dependencies ?? [];
  const digests = [digestOf([resolved.map(asHashed), locked.map(asHashed)])];
  // Helm 2 left the locked versions out of the digest.
  if (metadata.apiVersion === "v1") {
    digests.push(digestOf({ dependencies: metadata.dependencies?.map(asHashed) }));
  }
  const isCurrent =
    digests.some((digest) => digest === lock?.digest) &&
    resolved.every(({ name }, index) => locked[index]?.name === name);
  return isCurrent ? locked.map(({ version }) => version) : undefined;
}

/** With the keys in Helm's order. */
function asHashed({ name, version, repository, ...rest }: ChartDependency): object {
  const { condition, tags, enabled, "import-values": imports, alias } = rest;
  return { name, version, repository, condition, tags, enabled, "import-values": imports, alias };
}

/** Go's JSON escapes the characters that HTML gives a meaning to. */
function digestOf(data: unknown): string {
  const json = JSON.stringify(data).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return `sha256:${createHash("sha256").update(json).digest("hex")}`;
}
