import { join } from "node:path";
import { helmFunctions } from "../../../../src/helm/template/functions/index.js";
import { Budget } from "../../../../src/helm/template/limits.js";
import { fromPlain } from "../../../../src/helm/template/plain.js";
import { helm } from "../../../support/programs.js";
import { tempFolder } from "../../../support/temp.js";

const CHART = "apiVersion: v2\nname: probe\nversion: 1.0.0\n";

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

/** Whether each template fails as it runs. `helm lint` goes on to the next chart after an error. */
export async function helmFailures(templates: readonly string[]) {
  const files = templates.flatMap((template, at) => [
    [`${at}/Chart.yaml`, CHART],
    [`${at}/templates/a.yaml`, `{{ define "t" }}${template}{{ end }}{{ $_ := include "t" . }}`],
  ]);
  const folder = tempFolder(Object.fromEntries(files));
  const charts = templates.map((_, at) => join(folder, String(at)));
  const { stdout } = await helm(["lint", ...charts], { allowFailure: true });
  const reports = stdout.split("==> Linting").slice(1);
  return reports.map((report) => report.includes('executing "t"'));
}

/** Calls one of our functions on plain data, with a fresh budget. */
export function call(name: string, ...args: unknown[]) {
  return helmFunctions[name].run(...args.map((arg) => fromPlain(arg)), new Budget());
}

export async function loadLibraries() {
  const libraries = Object.values(helmFunctions).flatMap((each) => each.libraries);
  await Promise.all([...new Set(libraries)].map((library) => library.load()));
}
