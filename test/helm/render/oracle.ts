import { expect } from "vitest";
import { loadChart } from "../../../src/helm/chart/load.js";
import { renderChart, type RenderOptions } from "../../../src/helm/render-chart.js";
import { render } from "../../../src/helm/render/render.js";
import { readValues } from "../../../src/helm/values/supplied.js";
import { helm, type RunOptions } from "../../support/programs.js";
import { tempFolder } from "../../support/temp.js";

export type Files = Record<string, string | Uint8Array>;
export type Options = Partial<Omit<RenderOptions, "chart" | "values">>;

/** The files of a chart, under `prefix`. `more` is added to its Chart.yaml. */
export function chartFiles(name: string, files: Files = {}, more: object = {}, prefix = ""): Files {
  const description = JSON.stringify({ apiVersion: "v2", name, version: "1.0.0", ...more });
  const all = Object.entries({ "Chart.yaml": description, ...files });
  return Object.fromEntries(all.map(([path, content]) => [prefix + path, content]));
}

export function subchart(name: string, files: Files = {}, more: object = {}): Files {
  return chartFiles(name, files, more, `charts/${name}/`);
}

export function chartFolder(files: Files = {}, more: object = {}): string {
  return tempFolder(chartFiles("demo", files, more));
}

/** A template whose output shows each expression. */
export function showing(...expressions: string[]): string {
  return expressions.map((expression) => `# {{ ${expression} | toJson }}\n`).join("");
}

export function configMap(name: string, data = "{}"): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata: ${data}\n`;
}

const FLAGS = {
  valuesFiles: "--values",
  setValues: "--set",
  setStringValues: "--set-string",
  setJsonValues: "--set-json",
  setFileValues: "--set-file",
  setLiteralValues: "--set-literal",
  apiVersions: "--api-versions",
  kubeVersion: "--kube-version",
  namespace: "--namespace",
  isUpgrade: "--is-upgrade",
};

export function flagsFor(options: Options): string[] {
  return Object.entries(FLAGS).flatMap(([option, flag]) =>
    [options[option] ?? []].flat().map((value) => `${flag}=${value}`),
  );
}

export function helmTemplate(chart: string, options: Options = {}, run: RunOptions = {}) {
  return helm(["template", "rel", chart, ...flagsFor(options)], run);
}

export async function ourRendering(chart: string, options: Options = {}) {
  const { signal } = new AbortController();
  const { namespace = "default", isUpgrade = false } = options;
  return render({
    ...options,
    chart: await loadChart(chart),
    values: (await readValues(options, signal)).layer,
    release: { name: "rel", namespace, revision: 1, isUpgrade },
    signal,
  });
}

/** What `helm template` would print. */
export async function ourText(chart: string, options: Options = {}): Promise<string> {
  const { manifest, hooks } = await ourRendering(chart, options);
  const hookTexts = hooks.map((hook) => `---\n# Source: ${hook.path}\n${hook.manifest}\n`);
  return `${manifest.trim()}\n${hookTexts.join("")}`;
}

export async function expectSameAsHelm(chart: string, options: Options = {}): Promise<string> {
  const [theirs, ours] = await Promise.all([helmTemplate(chart, options), ourText(chart, options)]);
  expect(ours).toBe(theirs.stdout);
  return ours;
}

/** Both refuse. Gives our error. */
export async function expectBothRefuse(chart: string, options: Options = {}) {
  const theirs = helmTemplate(chart, options, { allowFailure: true });
  const error = await failureOf(renderChart({ name: "rel", chart, ...options }));
  expect((await theirs).exitCode).toBe(1);
  return error;
}

export function failureOf(work: Promise<unknown>) {
  return work.then(
    () => expect.unreachable("it should have failed"),
    (error) => error,
  );
}
