import { describe, it } from "vitest";
import { chartFolder, expectSameAsHelm, showing } from "../render/oracle.js";

describe.concurrent("the built-in objects", () => {
  it("have methods that read the copy after deepCopy", () => {
    const copy = `{{ $c := mergeOverwrite (deepCopy .) (dict "Values" (dict "a" (dict "b" 2))) }}\n`;
    const shown = showing(
      "$c.Values.AsMap",
      "$c.Values.YAML",
      '$c.Values.Table "a"',
      '$c.Values.PathValue "a.b"',
      ".Values.AsMap",
    );
    return expectSameAsHelm(
      chartFolder({ "values.yaml": "a: {b: 1}", "templates/a.yaml": copy + shown }),
    );
  });

  it("are plain maps once a function has returned them", () => {
    const calls = ['set .Values "b" 2', 'unset .Values "b"', "merge .Values dict"];
    const template = showing(
      ...calls.map((call) => `dig "a" 0 (${call})`),
      'dig "a" 0 (mergeOverwrite (deepCopy .Values) (dict "a" 3))',
      "typeOf .Values",
    );
    return expectSameAsHelm(chartFolder({ "values.yaml": "a: 1", "templates/a.yaml": template }));
  });

  it.each([undefined, "v1.30.2-eks-1"])("print the Kubernetes version %s", (kubeVersion) => {
    const template = `# {{ .Capabilities.KubeVersion }} {{ quote .Capabilities.KubeVersion }}
# {{ toString .Capabilities | regexMatch "{(v[0-9])*[^}]*}}$" }}`;
    return expectSameAsHelm(chartFolder({ "templates/a.yaml": template }), { kubeVersion });
  });
});
