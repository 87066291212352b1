// Decrypted values are masked wherever their text turns up. Some edits cut a value or spell it anew,
// so what they may leave of it is added to the values beforehand.
import type { DecryptedValues } from "../manifest/internal.js";
import type { Replacement } from "./fields/index.js";

const VAR_REFERENCE = /\$\([^()]*\)|\$\$/;

/** A source's delimiter takes one part of a value, and a target's leaves those around one. */
export function coverReplacement(values: DecryptedValues, replacement: Replacement): void {
  const { source, targets = [] } = replacement;
  cutAt(values, source?.options, (parts, index) => [parts.slice(index, index + 1)]);
  for (const { options } of targets) {
    cutAt(values, options, (parts, index) =>
      index < 0 ? [] : [parts.slice(0, index), parts.slice(index + 1)],
    );
  }
}

export function coverVars(values: DecryptedValues): void {
  values.add([...values].flatMap((value) => value.split(VAR_REFERENCE)));
}

/** A new name leaves the tag, and a new tag the name. */
export function coverImages(values: DecryptedValues, images: readonly { name: string }[]): void {
  for (const { name } of images) {
    const named = [...values].filter((value) => [":", "@"].some((c) => value.startsWith(name + c)));
    values.add(named.flatMap((value) => [name, value.slice(name.length + 1)]));
  }
}

function cutAt(
  values: DecryptedValues,
  { delimiter, index = 0 }: { readonly delimiter?: string; readonly index?: number } = {},
  pick: (parts: string[], index: number) => string[][],
): void {
  if (!delimiter) return;
  const pieces = [...values]
    .filter((value) => value.includes(delimiter))
    .flatMap((value) => pick(value.split(delimiter), index));
  values.add(pieces.map((parts) => parts.join(delimiter)));
}
