import { count, printable } from "../../core/internal.js";
import { formatRef, ManifestError, originOf } from "../../manifest/internal.js";
import type { Member } from "../delete/judge.js";
import type { Target } from "../prepare/target.js";

/**
 * A command that fails leaves its output file empty, and the set would lose that file's objects.
 * While nothing is to be pruned, an empty file is only a placeholder.
 */
export function refuseEmptyFiles(targets: readonly Target[], dropped: readonly Member[]): void {
  const [first] = dropped;
  if (!first) return;
  const lists = new Set(targets.map(({ manifest }) => originOf(manifest)?.emptyFiles));
  const files = new Set([...lists].flatMap((list) => list ?? []));
  if (files.size === 0) return;
  const example = formatRef({ ...first, apiVersion: "" });
  throw new ManifestError(
    [...files].map((file) => ({
      message:
        `${printable(file)}: The file is empty, and the set would lose ${count(dropped.length, "object")}, ` +
        `such as ${example}. Restore the file. If it is meant to be empty, delete it or write a comment in it.`,
    })),
  );
}
