import { decodeText } from "../bytes.js";
import { func, type Method, TemplateError } from "../function.js";
import type { Budget } from "../limits.js";
import type { Chain } from "../syntax/code.js";
import { goTypeOf, isDict, Struct, typeOf, type Value, zeroElement } from "../value.js";
import { call } from "./calls.js";

/** Follows a chain such as `.a.b`, and calls the methods in it. */
export function followFields(start: Value, { names, path }: Chain, budget: Budget): Value {
  budget.spend(names.length);
  let value = start;
  for (const name of names) {
    if (value === undefined) return undefined;
    const method = methodOf(value, name);
    if (method) value = call(method, { name, literals: undefined }, [], budget);
    else if (isDict(value)) value = value.get(name) ?? zeroElement(value);
    else if (value instanceof Struct && value.fields.has(name))
      value = value.fields.get(name) ?? null;
    else throw missing("field", value, name, path);
  }
  return value;
}

export function requireMethod(value: Value, name: string, path = `.${name}`): Method {
  const method = methodOf(value, name);
  if (!method) throw missing("method", value, name, path);
  return method;
}

function methodOf(value: Value, name: string): Method | undefined {
  const type = goTypeOf(value);
  if (!type) return undefined;
  const { methods } = type;
  if (methods && Object.hasOwn(methods, name)) return methods[name];
  return name === "String" && type.string ? func([], type.string) : undefined;
}

function missing(what: string, value: Value, name: string, path: string): TemplateError {
  const problem =
    value === null
      ? `what comes before .${name} is nil or missing`
      : `${typeOf(value)} has no ${what} ${name}`;
  return new TemplateError(decodeText(`cannot evaluate ${path}: ${problem}`));
}
