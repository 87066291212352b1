import type { FunctionTable } from "../function.js";

/** Adds `mustFirst` for `first`, and so on, for functions whose two forms fail alike. */
export function withMustForms(functions: FunctionTable): FunctionTable {
  return Object.fromEntries(
    Object.entries(functions).flatMap(([name, definition]) => [
      [name, definition],
      [`must${name.charAt(0).toUpperCase()}${name.slice(1)}`, definition],
    ]),
  );
}
