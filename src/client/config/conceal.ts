import { inspect } from "node:util";

/** Makes a value that holds secrets show as `label` when it is logged or serialised. */
export function conceal<T extends object>(value: T, label: string): T {
  const show = { value: () => label };
  return Object.defineProperties(value, { [inspect.custom]: show, toJSON: show });
}
