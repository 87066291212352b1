import { checkDepth, checkItems, type Budget } from "../limits.js";
import { isDict, isNil, isTrue, type Dict } from "../value.js";

interface MergeOptions {
  /** Whether a source wins always, or only over what is empty: nil, `false`, 0, "", `[]`, `{}`. */
  readonly overwrite: boolean;
  readonly budget: Budget;
}

/**
 * Merges into `target` in place. Nothing is copied: a map that the target lacks is shared with its
 * source, so a later merge or `set` changes both. Charts depend on that, knowingly or not.
 */
export function merge(target: Dict, sources: readonly Dict[], options: MergeOptions): Dict {
  const result = isNil(target) && !sources.every(isNil) ? (new Map() as Dict) : target;
  for (const source of sources) mergeInto(result, source, options, 0);
  return result;
}

function mergeInto(target: Dict, source: Dict, options: MergeOptions, depth: number): void {
  checkDepth(depth);
  options.budget.spend(1 + source.size);
  for (const [key, incoming] of source) {
    const present = target.get(key);
    if (isDict(present) && isDict(incoming) && !isNil(present)) {
      mergeInto(present, incoming, options, depth + 1);
      if (present.size > 0) continue;
    }
    if (options.overwrite || (incoming !== null && !isTrue(present))) target.set(key, incoming);
  }
  checkItems(target.size);
}
