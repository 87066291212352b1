import { encodeText } from "../../../src/helm/template/bytes.js";
import { parseTemplate, startRender } from "../../../src/helm/template/engine.js";
import { func } from "../../../src/helm/template/function.js";
import { createHelmFunctions } from "../../../src/helm/template/functions/index.js";
import { Budget, MAX_STEPS } from "../../../src/helm/template/limits.js";
import { fromPlain } from "./plain.js";

/** The bytes that our engine renders for a template, with `data` as the dot. */
export async function render(template: string, data: unknown = {}) {
  const files = [parseTemplate("case", encodeText(template))];
  const run = await startRender({ files, functions: createHelmFunctions() });
  return run("case", fromPlain(data));
}

/** Renders with only so many steps left, so that a runaway is soon at the limit. */
export async function renderNearLimit(template: string, steps: number) {
  const files = [parseTemplate("case", encodeText(`{{ spend }}${template}`))];
  const spend = func([], (budget) => (budget.spend(MAX_STEPS - steps), ""));
  const run = await startRender({ files, functions: { ...createHelmFunctions(), spend } });
  return run("case", new Map());
}

export const functions = createHelmFunctions();

/** Calls one of our functions on plain data, with a fresh budget. */
export function call(name: string, ...args: unknown[]) {
  return functions[name].run(...args.map((arg) => fromPlain(arg)), new Budget());
}

/** Makes the functions that need a library give their results at once. */
export async function loadLibraries() {
  await Promise.all([call("regexMatch", "", ""), call("fromToml", "")]);
}
