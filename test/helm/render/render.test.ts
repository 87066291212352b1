import { describe, expect, it } from "vitest";
import { loadChart } from "../../../src/helm/chart/load.js";
import { chartFromRecord, chartToRecord } from "../../../src/helm/chart/record.js";
import { renderChart } from "../../../src/helm/render-chart.js";
import { sourceOf } from "../../../src/manifest/object.js";
import { helm } from "../../support/programs.js";
import {
  chartFolder,
  configMap,
  expectBothRefuse,
  expectSameAsHelm,
  failureOf,
  ourRendering,
  showing,
  subchart,
} from "./oracle.js";

const object = (kind, name, annotations = {}) =>
  `apiVersion: v1\nkind: ${kind}\nmetadata: ${JSON.stringify({ name, annotations })}\n`;

describe.concurrent("what templates see", () => {
  it("has Helm's chart, release, template and subcharts", async () => {
    const template = showing(
      ".Chart",
      ".Release",
      ".Template",
      "keys . | sortAlpha",
      ".Chart.Annotations.missing",
      "list (typeOf .) (typeOf .Values) (typeOf .Files) (typeOf .Release.Revision)",
      ".Values.AsMap",
      ".Values.YAML",
    );
    const chart = chartFolder(
      {
        "values.yaml": "a: {b: é}",
        "templates/a.yaml":
          template +
          showing(".Subcharts.other.Values", ".Subcharts.other.Chart.Name") +
          showing(
            "typeOf .Values.other",
            "typeOf .Subcharts.other",
            'set .Values.AsMap "z" 1',
            ".Values.z",
          ) +
          showing('.Values.Table "a"', '.Values.PathValue "a.b"'),
        ...subchart("sub", { "templates/deep/a.yaml": template, "values.yaml": "c: 1" }),
      },
      {
        appVersion: 1.1,
        description: "two\nlines",
        keywords: ["a", 1],
        annotations: { count: 1 },
        maintainers: [{ name: "team", url: "https://example.com" }],
        unknown: true,
        dependencies: [{ name: "sub", version: "1.x", alias: "other", tags: ["t"] }],
      },
    );
    await expectSameAsHelm(chart, { namespace: "shop", isUpgrade: true });
  });

  it.each([undefined, "1.30", "v1.30.2-eks-1"])("has the capabilities for %s", (kubeVersion) => {
    const template = showing(
      ".Capabilities.KubeVersion",
      ".Capabilities.KubeVersion.GitVersion",
      ".Capabilities.KubeVersion.String",
      ".Capabilities.APIVersions",
      '.Capabilities.APIVersions.Has "example.com/v1/Widget"',
      '.Capabilities.APIVersions.Has "apps/v1/Deployment"',
      'semverCompare ">=4.2" .Capabilities.HelmVersion.Version',
      'semverCompare ">=1.21.0" .Capabilities.KubeVersion.Version',
      'semverCompare ">=1.21.0-0" .Capabilities.KubeVersion.Version',
      'lookup "v1" "Secret" "a" "b"',
      'lookup "v1" "Secret" "a" ""',
    );
    const chart = chartFolder({ "templates/a.yaml": template }, { kubeVersion: ">=1.21.0" });
    return expectSameAsHelm(chart, { kubeVersion, apiVersions: ["example.com/v1/Widget"] });
  });

  it("has the chart's other files", async () => {
    const globs = ["*", "**", "conf/*", "conf/**.txt", "**/{a,b}.*", "conf/[!a].?n*", "[", "no"];
    const template = showing(
      ...globs.map((glob) => `.Files.Glob ${JSON.stringify(glob)}`),
      ...["conf/a.txt", "conf/é.txt", "empty", "missing", "values.yaml", "../x"].flatMap((name) => [
        `.Files.Get "${name}"`,
        `.Files.GetBytes "${name}"`,
      ]),
      '.Files.Lines "conf/a.txt"',
      '.Files.Lines "missing"',
      '.Files.Get "binary" | b64enc',
      '(.Files.Glob "conf/**").AsConfig',
      '(.Files.Glob "{binary,conf/*}").AsSecrets',
      '(.Files.Glob "no").AsConfig',
    );
    const loop =
      '# {{ range $name, $data := .Files.Glob "conf/*" }}{{ $name }} {{ len $data }}{{ end }}';
    const chart = chartFolder({
      "templates/a.yaml": template + loop,
      "conf/a.txt": "one\r\n\ntwo\n",
      "conf/b.ini": "\ufeffmarked",
      "conf/é.txt": "yes",
      "conf/deep/c.txt": "0755",
      binary: new Uint8Array([0, 255, 128, 10]),
      empty: "",
    });
    await expectSameAsHelm(chart);
  });

  it("shares one context in Helm's order of files, where the parent's define wins", async () => {
    const visit = `{{ $_ := set .Values.global.log "x" (print .Values.global.log.x " " .Template.Name) }}
{{- $_ := set $ "last" .Template.Name }}# {{ .Values.global.log.x }} {{ include "who" . }}`;
    const chart = chartFolder({
      "values.yaml": "global: {log: {x: start}}",
      "templates/a.yaml": `# {{ .last }}\n${visit}`,
      "templates/b.yaml": visit,
      "templates/z/a.yaml": visit,
      "templates/_a.tpl": '{{ define "who" }}parent a{{ end }}{{ fail "never run" }}',
      "templates/_b.tpl": '{{ define "who" }}parent b{{ end }}',
      ...subchart("sub", {
        "templates/a.yaml": visit,
        "templates/_a.tpl": '{{ define "who" }}child{{ end }}',
      }),
    });
    expect(await expectSameAsHelm(chart)).toContain("parent a");
  });
});

describe.concurrent("the output", () => {
  const busyChart = () =>
    chartFolder(
      {
        "templates/a.yaml": [
          "\n\n  \n---\n# only a comment\n---\n",
          `${object("Zebra", "a")}\n\n---   # note\n${object("Service", "b")}  \n--- \n\n---\n---\n`,
          `${object("Apple", "c")}---${object("Namespace", "d")}\n  \n`,
        ].join(""),
        "templates/b.txt": `\n  ${object("Service", "e")}---\n\n`.replaceAll("\n", "\r\n"),
        "templates/blank.yaml": " \n",
        "templates/hooks.yaml": [
          object("Job", "f", {
            "helm.sh/hook": "Pre-Install , test-success",
            "helm.sh/hook-weight": "-5",
          }),
          object("Pod", "g", { "helm.sh/hook": "pre-delete", "helm.sh/hook-weight": 3 }),
          object("Pod", "h", { "helm.sh/hook": "crd-install" }),
          object("Secret", "i", {
            "helm.sh/hook": "post-upgrade",
            "helm.sh/hook-weight": " 5",
            "helm.sh/hook-delete-policy": "Hook-Failed, other",
            "helm.sh/hook-output-log-policy": "hook-failed",
          }),
        ].join("---\n"),
        "templates/NOTES.txt": "Hello, {{ .Release.Name }}: é\n",
        "templates/more/NOTES.txt": "unused: [",
        "crds/a.yaml": `${object("CustomResourceDefinition", "{{ a }}")}---\n`,
        "crds/README.md": "Not a manifest.",
        "values.yaml": "a: {b: null}",
        "values.schema.json": "{}",
        "Chart.lock": "digest: sha256:0\ngenerated: '2024-01-02T03:04:05Z'\ndependencies: []",
        ...subchart("sub", {
          "templates/NOTES.txt": "unused",
          "values.yaml": "exports: {e: {z: 1}}",
          "crds/b.json":
            '{"apiVersion":"v1","kind":"CustomResourceDefinition","metadata":{"name":"b"}}',
        }),
        ...subchart("off", { "crds/c.yaml": object("CustomResourceDefinition", "c") }),
        "charts/off/values.yaml": "enabled: false",
      },
      {
        dependencies: [
          { name: "sub", version: "1.0.0", alias: "other", "import-values": ["e"] },
          { name: "off", version: "1.0.0", condition: "off.enabled" },
        ],
      },
    );

  it("is what helm records: manifest, hooks, notes and chart", async () => {
    const chart = busyChart();
    const { stdout } = await helm(["install", "rel", chart, "--dry-run=client", "-o", "json"]);
    const theirs = JSON.parse(stdout);
    const ours = await ourRendering(chart);
    expect(ours.manifest).toBe(theirs.manifest);
    expect(ours.notes).toBe(theirs.info.notes);
    expect(ours.hooks.map(({ objects, ...hook }) => hook)).toEqual(
      theirs.hooks.map(({ last_run, delete_policies, output_log_policies, ...hook }) => ({
        weight: 0,
        ...hook,
        deletePolicies: delete_policies ?? [],
        outputLogPolicies: output_log_policies ?? [],
      })),
    );
    const { modtime, schemamodtime, ...stored } = JSON.parse(stdout, (key, value) =>
      key === "modtime" ? undefined : value,
    ).chart;
    expect(chartToRecord(ours.chart)).toEqual(stored);
    expect(chartToRecord(chartFromRecord(theirs.chart))).toEqual(stored);
  });

  it("keeps hooks and crds apart from objects, and fills in no namespace", async () => {
    const warnings: string[] = [];
    const onWarning = (message) => warnings.push(message);
    const result = await renderChart({
      name: "rel",
      namespace: "x",
      chart: busyChart(),
      onWarning,
    });
    const names = (objects) => objects.map(({ metadata }) => metadata.name);
    expect(names(result.objects)).toEqual(["d", "b", "e", "c", "a"]);
    expect(names(result.hooks)).toEqual(["i", "g", "f"]);
    expect(names(result.crds)).toEqual(["{{ a }}", "b"]);
    expect(result.objects.filter(({ metadata }) => "namespace" in metadata)).toEqual([]);
    expect(warnings).toEqual([expect.stringMatching(/hooks.yaml: a hook for an unknown event/)]);
  });

  it("takes the last of a repeated key, with a warning that names the place", async () => {
    const text = `${configMap("a")}---\n${configMap("b", "\n  key: first\n  key: last")}`;
    const warnings: string[] = [];
    const chart = chartFolder({ "templates/a.yaml": text });
    const { objects } = await renderChart({ name: "a", chart, onWarning: (w) => warnings.push(w) });
    expect(objects[1].data).toEqual({ key: "last" });
    expect(warnings).toEqual([
      expect.stringMatching(/^demo\/templates\/a.yaml \(rendered\):13: .*"key"/),
    ]);
    expect(sourceOf(objects[1], ["metadata", "name"])?.line).toBe(10);
  });

  it("keeps strings that look like other things as strings", async () => {
    const data = { a: "yes", b: "on", c: "n", d: "0755", e: "1e3", f: "1.10", g: "null", h: "é" };
    const chart = chartFolder({
      "templates/a.yaml": configMap("a", "{{ toYaml .Values.data | nindent 2 }}"),
    });
    const { objects } = await renderChart({ name: "a", chart, values: { data } });
    expect(objects[0].data).toEqual(data);
  });

  it("flattens a List", async () => {
    const items = ["a", "b"].map((name) => ({ apiVersion: "v1", kind: "Pod", metadata: { name } }));
    const chart = chartFolder({
      "templates/a.yaml": JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 1),
    });
    expect((await renderChart({ name: "a", chart })).objects).toEqual(items);
  });

  it("lets a List's items have generateName, as helm template does", async () => {
    const job = { apiVersion: "batch/v1", kind: "Job", metadata: { generateName: "run-" } };
    const list = (...items) => ({ apiVersion: "v1", kind: "List", items });
    const chart = chartFolder({ "templates/a.yaml": JSON.stringify(list(job, list(job))) });
    await expectSameAsHelm(chart);
    expect((await renderChart({ name: "a", chart })).objects).toEqual([job, job]);
  });

  it.each(["*name: c", "*name : c"])("takes an alias as the key in %j", async (entry) => {
    const text = `\n  a: &name b\n  ${entry}\n`;
    const chart = chartFolder({
      "values.yaml": text,
      "templates/a.yaml":
        showing(".Values", `fromYaml ${JSON.stringify(text)}`) + configMap("a", text),
    });
    await expectSameAsHelm(chart);
    expect((await renderChart({ name: "a", chart })).objects[0].data).toEqual({ a: "b", b: "c" });
  });

  it("has its warnings in the result, for a caller with no listener", async () => {
    const chart = chartFolder({ "templates/a.yaml": `kind: Pod\n${configMap("a")}` });
    expect((await renderChart({ name: "a", chart })).warnings).toEqual([
      expect.stringContaining('"kind" is repeated'),
    ]);
  });

  it("is the same each time from one loaded chart, whatever templates change", async () => {
    const change =
      '{{ $_ := set .Values.a "n" (add1 .Values.a.n) }}{{ $_ := set .Chart "Name" "x" }}';
    const chart = await loadChart(
      chartFolder({
        "values.yaml": "a: {'n': 1}",
        "templates/a.yaml": configMap(
          "{{ .Chart.Name }}",
          `${change}{v: "{{ .Values.a.n }}"}`.replace("}}{v", "}} {v"),
        ),
      }),
    );
    const values = Object.freeze({ a: Object.freeze({}) });
    const first = await renderChart({ name: "a", chart, values });
    expect(first.objects[0].data).toEqual({ v: "2" });
    expect(await renderChart({ name: "a", chart, values })).toEqual(first);
  });
});

describe.concurrent("refusals", () => {
  it.each([
    [
      "output that is not YAML",
      "a: 1\nb: hunter2: c\n",
      /a.yaml \(rendered\):2: this is not valid YAML/,
    ],
    ["output that is not a map", "hunter2\n", /a document must be a map/],
    [
      "output that is not UTF-8",
      'a: é\nb: {{ "/w==" | b64dec }}',
      /\(rendered\):2: .* not valid UTF-8/,
    ],
    ["a character that was cut in two", 'a: {{ trunc 1 "é" }}', /not valid UTF-8/],
    ["a failing template", '\n{{ required "give a name" .Values.name }}', /a.yaml:2.*give a name/s],
  ])("names the place of %s", async (_, template, message) => {
    const error = await expectBothRefuse(chartFolder({ "templates/a.yaml": template }));
    expect(error).toMatchObject({ code: "RENDER_FAILED", message: expect.stringMatching(message) });
    expect(error.message).not.toContain("hunter2");
  });

  it.each(["templates/a.yaml", "crds/a.yaml"])(
    "refuses objects run together in %s",
    async (file) => {
      const chart = chartFolder({ [file]: configMap("a") + configMap("b") });
      expect(await failureOf(renderChart({ name: "a", chart }))).toMatchObject({
        code: "RENDER_FAILED",
        message: expect.stringMatching(/a.yaml.*:6: .*one object would be lost/),
      });
    },
  );

  it.each([
    [{ valueFiles: ["a.yaml"] }, "valuesFiles"],
    [{ set: ["a=1"] }, "setValues"],
    [{ version: "1.0.0" }, "belongs in the chart"],
    [{ kubeversion: "1.30" }, "kubeVersion"],
    [{ reuseValues: true }, "reads no release"],
    [{ skipHooks: true }, "in hooks"],
    [{ cluster: "prod" }, "connect"],
  ])("says what %j should be", async (options, advice) => {
    expect(
      await failureOf(renderChart({ name: "a", chart: chartFolder(), ...options })),
    ).toMatchObject({
      code: "INVALID_OPTION",
      message: expect.stringContaining(advice),
    });
  });

  it("refuses what belongs in a chart beside it in loadChart", async () => {
    const error = await failureOf(loadChart(chartFolder(), { version: "1.0.0" }));
    expect(error.code).toBe("INVALID_OPTION");
  });

  it("refuses a cluster outside the chart's range", async () => {
    const chart = chartFolder({}, { kubeVersion: ">=1.31.0-0" });
    const error = await expectBothRefuse(chart, { kubeVersion: "1.30.2-eks-1" });
    expect(error.message).toContain('needs Kubernetes ">=1.31.0-0", and this is v1.30.2-eks-1');
  });

  it("refuses a library chart", async () => {
    const error = await expectBothRefuse(chartFolder({}, { type: "library" }));
    expect(error.message).toContain("is a library chart");
  });

  it("takes a release name of 53 characters, and no more", async () => {
    const chart = chartFolder();
    await expect(renderChart({ name: "a".repeat(53), chart })).resolves.toMatchObject({
      notes: "",
    });
    for (const name of ["a".repeat(54), "Upper", "", "a/b", undefined]) {
      expect((await failureOf(renderChart({ name, chart }))).code).toBe("INVALID_OPTION");
    }
  });

  it.each([
    { kubeVersion: 1.3 },
    { apiVersions: "v1" },
    { setValues: "a=1" },
    { chart: undefined },
  ])("refuses the option %j", async (options) => {
    const error = await failureOf(renderChart({ name: "a", chart: chartFolder(), ...options }));
    expect(error.code).toBe("INVALID_OPTION");
  });

  it("makes new keys for each render of a loaded chart", async () => {
    const chart = await loadChart(
      chartFolder({ "templates/NOTES.txt": '{{ (genCA "a" 1).Key }}' }),
    );
    const key = async () => (await renderChart({ name: "a", chart })).notes;
    expect(await key()).not.toBe(await key());
  });

  it("ends with its signal", async () => {
    const options = { name: "a", chart: chartFolder(), signal: AbortSignal.abort() };
    expect((await failureOf(renderChart(options))).code).toBe("ABORTED");
  });
});
