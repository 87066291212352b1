import { join } from "node:path";
import { hasCode } from "../../../src/core/error.js";
import { helm } from "../../support/programs.js";
import { tempFolder } from "../../support/temp.js";
import { render } from "./functions/render.js";

/** The bytes that a template renders, or null if it fails. */
type Outcome = string | null;

const CASE =
  'include "probe/templates/_case" (dict "Values" .Values.AsMap) | replace "<no value>" "" | b64enc';
/** `helm lint` ignores these two, so a template that names one gets a run of its own. */
const STOPS_RENDER = /\b(fail|required)\b/;

/**
 * `helm template` stops at the first error, but `helm lint` takes many charts in one run. It
 * prints only errors, so each chart ends by including a template that is named after its output.
 */
async function helmOutcomes(templates: readonly string[], values: object): Promise<Outcome[]> {
  const files = templates.flatMap((template, at) => [
    [`${at}/Chart.yaml`, "apiVersion: v2\nname: probe\nversion: 1.0.0\n"],
    [`${at}/templates/_case`, template],
    [`${at}/templates/a.yaml`, `{{ include (printf "=%s=" (${CASE})) . }}`],
  ]);
  const cwd = tempFolder({ ...Object.fromEntries(files), "values.json": JSON.stringify(values) });
  const run = (...args: string[]) =>
    helm([...args, "-f", join(cwd, "values.json")], { cwd, allowFailure: true });
  const { stdout } = await run("lint", ...templates.map((_, at) => String(at)));
  const reports = stdout.split("==> Linting").slice(1);
  if (reports.length !== templates.length) throw new Error(`helm lint printed:\n${stdout}`);
  const outcomes: Outcome[] = [];
  for (const [at, template] of templates.entries()) {
    const report = STOPS_RENDER.test(template)
      ? (await run("template", `./${at}`)).stderr
      : reports[at];
    const output = /no template "=(.*)=" associated/.exec(report);
    outcomes.push(output && atob(output[1]));
  }
  return outcomes;
}

async function ourOutcome(template: string, values: object): Promise<Outcome> {
  try {
    return await render(template, { Values: values });
  } catch (error) {
    if (hasCode(error, "RENDER_FAILED")) return null;
    throw error;
  }
}

/** Runs each template here and in the real helm, with `values` as `.Values`. */
export async function compareWithHelm(templates: readonly string[], values: object) {
  const expected = await helmOutcomes(templates, values);
  const disagreements = [];
  for (const [at, template] of templates.entries()) {
    const ours = await ourOutcome(template, values);
    if (ours !== expected[at]) disagreements.push({ template, ours, helm: expected[at] });
  }
  return { disagreements, failures: expected.filter((outcome) => outcome === null).length };
}

/** Values of every kind that a values file can hold. */
export const VALUES = {
  text: "héllo",
  empty: "",
  yes: true,
  no: false,
  zero: 0,
  three: 3,
  half: 0.5,
  million: 1000000,
  list: ["a", 2, true, null, { k: "v" }, [1]],
  none: [],
  map: { b: 1, a: "x", B: { deep: { er: "z" } }, é: [1.5], "10": 1, "9": 2 },
  bare: {},
};
