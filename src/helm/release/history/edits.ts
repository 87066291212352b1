import { isRecord } from "../../../core/internal.js";
import {
  DecryptedValues,
  fieldAt,
  type FieldPath,
  leavesOf,
  parseJson,
  stringifyJson,
} from "../../../manifest/internal.js";
import type { Patch } from "../../../patch/internal.js";
import type { Edits } from "../../render/edits.js";

/*
 * The last line of a manifest says how it was edited. Helm drops unknown fields from a record that
 * it rewrites, but keeps the manifest, and its rollback copies it. Its upgrade renders anew, and
 * so drops the line together with the edits.
 */
const PREFIX = "# kubewright.dev/edits: ";
const FORMAT = 1;

/** What a later call needs in order to edit as a revision's caller did. */
export interface StoredEdits {
  readonly patches: readonly Patch[];
  /** A function cannot be stored. */
  readonly hasPostRender: boolean;
  /** The places in the revision's values that hold decrypted ones. */
  readonly decrypted: readonly FieldPath[];
}

const NONE: StoredEdits = { patches: [], hasPostRender: false, decrypted: [] };

/** In the form in which they come back from a record. */
export function toStoredEdits(
  { patches = [], postRender, decrypted }: Edits,
  config: unknown,
): StoredEdits {
  const leaves = decrypted?.size ? leavesOf(config) : [];
  const paths = leaves.filter(({ value }) => decrypted?.has(String(value))).map(({ path }) => path);
  return {
    patches: parseJson(stringifyJson(patches)) as Patch[],
    hasPostRender: postRender !== undefined,
    decrypted: paths.sort((a, b) => (a.join() < b.join() ? -1 : 1)),
  };
}

export function isEdited({ patches, hasPostRender, decrypted }: StoredEdits): boolean {
  return hasPostRender || patches.length + decrypted.length > 0;
}

export function withEditsLine(manifest: string, edits: StoredEdits): string {
  if (!isEdited(edits)) return manifest;
  const packed = Buffer.from(stringifyJson({ format: FORMAT, ...edits })).toString("base64");
  return `${manifest}${PREFIX}${packed}\n`;
}

export function withoutEditsLine(manifest: string): string {
  return manifest.slice(0, startOfLine(manifest));
}

/** Undefined if the line is damaged, or of a newer format. */
export function editsIn(manifest: string): StoredEdits | undefined {
  const line = manifest.slice(startOfLine(manifest));
  if (line === "") return NONE;
  let found: unknown;
  try {
    found = parseJson(Buffer.from(line.slice(PREFIX.length), "base64").toString());
  } catch {
    return undefined;
  }
  if (!isRecord(found) || found.format !== FORMAT) return undefined;
  const { patches, hasPostRender, decrypted } = found;
  const isSound =
    Array.isArray(patches) &&
    patches.every(isRecord) &&
    typeof hasPostRender === "boolean" &&
    Array.isArray(decrypted) &&
    decrypted.every(Array.isArray);
  return isSound ? ({ patches, hasPostRender, decrypted } as unknown as StoredEdits) : undefined;
}

/** The manifest's length, if it has no such line. */
function startOfLine(manifest: string): number {
  const start = manifest.trimEnd().lastIndexOf("\n") + 1;
  return manifest.startsWith(PREFIX, start) ? start : manifest.length;
}

/** The values that `config` has at these places. */
export function valuesAt(config: unknown, paths: readonly FieldPath[]): DecryptedValues {
  const leaves = paths.flatMap((path) => leavesOf(fieldAt(config, path)));
  return new DecryptedValues(leaves.map(({ value }) => String(value)));
}
