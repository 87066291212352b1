import { join } from "node:path";
import { hasCode } from "../../../src/core/error.js";
import { helm } from "../../support/programs.js";
import { tempFolder } from "../../support/temp.js";
import { render } from "./ours.js";

/** The bytes that a template renders, or null if it fails. */
type Outcome = string | null;

const CHART = "apiVersion: v2\nname: probe\nversion: 1.0.0\n";
const CASE =
  'include "probe/templates/_case" (dict "Values" .Values.AsMap) | replace "<no value>" "" | b64enc';
/** `helm lint` ignores these two, so a template that names one gets a run of its own. */
const STOPS_RENDER = /\b(fail|required)\b/;

async function renderAll(body: string, files = {}) {
  const chart = tempFolder({ "Chart.yaml": CHART, "templates/all.yaml": body, ...files });
  const { stdout } = await helm(["template", chart], { env: { TZ: process.env.TZ ?? "UTC" } });
  return Array.from(stdout.matchAll(/^# =(.*)$/gm), ([, base64]) => atob(base64));
}

/** The bytes that the real helm renders for each template. None may fail. */
export function helmOutputs(templates: readonly string[]) {
  const each = (template: string, at: number) =>
    `{{ define "${at}" }}${template}{{ end }}\n# ={{ include "${at}" . | b64enc }}\n`;
  return renderAll(`${templates.map(each).join("")}a: b`);
}

/** The bytes that the real helm renders for one template, with each of `inputs` as the dot. */
export function helmOutputsFor(template: string, inputs: readonly unknown[]) {
  return renderAll(
    `{{ define "t" }}${template}{{ end }}{{ range .Files.Get "inputs.json" | mustFromJson }}
# ={{ include "t" . | b64enc }}{{ end }}\na: b`,
    { "inputs.json": JSON.stringify(inputs) },
  );
}

/**
 * `helm template` stops at the first error, but `helm lint` takes many charts in one run. It
 * prints only errors, so each chart ends by including a template that is named after its output.
 */
async function helmReports(templates: readonly string[], values: object) {
  const files = templates.flatMap((template, at) => [
    [`${at}/Chart.yaml`, CHART],
    [`${at}/templates/_case`, template],
    [`${at}/templates/a.yaml`, `{{ include (printf "=%s=" (${CASE})) . }}`],
  ]);
  const cwd = tempFolder({ ...Object.fromEntries(files), "values.json": JSON.stringify(values) });
  const run = (...args: string[]) =>
    helm([...args, "-f", join(cwd, "values.json")], { cwd, allowFailure: true });
  const { stdout } = await run("lint", ...templates.map((_, at) => String(at)));
  const reports = stdout.split("==> Linting").slice(1);
  if (reports.length !== templates.length) throw new Error(`helm lint printed:\n${stdout}`);
  for (const [at, template] of templates.entries()) {
    if (STOPS_RENDER.test(template)) reports[at] = (await run("template", `./${at}`)).stderr;
  }
  return reports;
}

function outcomeOf(report: string): Outcome {
  const output = /no template "=(.*)=" associated/.exec(report);
  return output && atob(output[1]);
}

/** Whether each template parses, and then fails as it runs. */
export async function helmFailures(templates: readonly string[]) {
  const reports = await helmReports(templates, {});
  return reports.map((report) => report.includes('executing "probe/templates/_case"'));
}

async function ourOutcome(template: string, values: object): Promise<Outcome> {
  try {
    return await render(template, { Values: values });
  } catch (error) {
    if (hasCode(error, "RENDER_FAILED", "LIMIT_EXCEEDED")) return null;
    throw error;
  }
}

/** Runs each template here and in the real helm, with `values` as `.Values`. */
export async function compareWithHelm(templates: readonly string[], values: object) {
  const expected = (await helmReports(templates, values)).map(outcomeOf);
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
