import { bulletList, KubewrightError, messageOf } from "../core/internal.js";

/** Like `Promise.all`, but lets all work end first, and reports every failure. */
export async function allOrFail<T>(tasks: readonly Promise<T>[]): Promise<T[]> {
  const results = await Promise.allSettled(tasks);
  throwIfAny(results.flatMap((r): unknown[] => (r.status === "rejected" ? [r.reason] : [])));
  return results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
}

/** Throws the first failure, with the messages of the others added to its own. */
export function throwIfAny(failures: readonly unknown[]): void {
  if (failures.length === 0) return;
  // A failure that names an object says more than the bare timeout of a queued request.
  const first = failures.find((f) => f instanceof KubewrightError && f.ref) ?? failures[0];
  const others = new Set(failures.map(messageOf));
  others.delete(messageOf(first));
  if (others.size === 0 || !(first instanceof KubewrightError)) throw first;
  throw first.amend({ message: `${first.message}\nAlso:\n${bulletList([...others])}` });
}
