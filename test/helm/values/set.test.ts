import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { layerToObject } from "../../../src/helm/values/layer.js";
import { readValues } from "../../../src/helm/values/supplied.js";
import { tempFile } from "../../support/temp.js";
import {
  chartFolder,
  expectSameAsHelm,
  failureOf,
  helmTemplate,
  type Options,
  ourText,
} from "../render/oracle.js";
import { sampling } from "../../support/sampling.js";
import { OPTIONS, scrambled, wellFormed } from "./set-generators.js";

const { signal } = new AbortController();
const read = async (options) => layerToObject((await readValues(options, signal)).layer);

/** Prints each value with its Go type. */
const typedDump = () =>
  chartFolder({
    "templates/_dump.tpl": `{{- define "dump" }}{{ if kindIs "map" .v }}{
      {{- range $k, $v := .v }}{{ toJson $k }}:{{ include "dump" (dict "v" $v) }},{{ end }}}
      {{- else if kindIs "slice" .v }}[{{ range .v }}{{ include "dump" (dict "v" .) }},{{ end }}]
      {{- else }}{{ kindOf .v }} {{ toJson .v }}{{ end }}{{ end }}`,
    "templates/a.yaml": '# {{ include "dump" (dict "v" .Values) }}',
  });

describe.concurrent("the --set family", () => {
  const generated = (option) =>
    fc
      .sample(
        fc.array(fc.oneof(wellFormed, scrambled), { minLength: 1, maxLength: 2 }),
        sampling(600),
      )
      // Each case has a key of its own, so that one run of helm can judge hundreds.
      .map((texts, index) =>
        texts.map((text) => `k${index}${text.replace(/,(?=[ab_éx])/g, `,k${index}`)}`),
      )
      .map((texts) => ({ [option]: texts }));

  it.each(OPTIONS)("agrees with helm on generated %s", async (option) => {
    const chart = typedDump();
    const accepted: string[] = [];
    const refused: Options[] = [];
    for (const options of generated(option)) {
      const keys = await read(options).then(Object.keys, () => void refused.push(options));
      if (keys?.every((name) => /^k\d/.test(name))) accepted.push(...options[option]);
    }
    expect(accepted.length).toBeGreaterThan(50);
    const options = { [option]: accepted };
    const [theirs, ours] = await Promise.all([
      helmTemplate(chart, options),
      ourText(chart, options),
    ]);
    expect(ours.split(/(?="k\d)/)).toEqual(theirs.stdout.split(/(?="k\d)/));

    // A refusal ends helm, so each costs a run.
    // Helm drops the rest of the text after a second "[" that is not closed, where we refuse it.
    const comparable = refused.filter((each) => !/\]\[[^\]]*$/m.test(each[option].join("\n")));
    for (const options of comparable.slice(0, 8)) {
      const { exitCode } = await helmTemplate(chart, options, { allowFailure: true });
      expect({ options, exitCode }).toEqual({ options, exitCode: 1 });
    }
  });

  it("applies files and flags in helm's order", () =>
    expectSameAsHelm(typedDump(), {
      setLiteralValues: ["e=literal,\\", "list[2]=x"],
      setFileValues: [
        `d=${tempFile("a", "é\r\n")},e=${tempFile("b", "")},f={${tempFile("c", "1")}}`,
      ],
      setStringValues: ["c=1,d=1"],
      setValues: ["b=2,c=2,list[0].k=2", "=ignored"],
      setJsonValues: ["a=3,b=3", ' {"map":{"json":1,"gone":null}}'],
      valuesFiles: [
        tempFile(
          "a.yaml",
          "a: 4\nmap: {one: 1, gone: 1}\nlist: [{j: 1}, 2]\n---\n---\nmap: {two: on}",
        ),
        tempFile("b.yaml", "\ufeffmap:\r\n  one: 0755\r\n  big: 12345678901234567890\r\n"),
        tempFile("c.yaml", "# nothing"),
      ],
    }));

  it.each([
    [
      { setValues: ["db.password=abc,hunter2"] },
      "setValues[0]: what follows the value of db.password",
    ],
    [{ setValues: ["a=1", "b={hunter2"] }, 'setValues[1]: the value of b starts a list with "{"'],
    [{ setValues: ["a=hunter2,a.b=1"] }, "a is already set, and not to a map"],
    [{ setValues: ["a[x]=hunter2"] }, "the key a needs an index"],
    [{ setValues: ["image.tag"] }, 'the key image.tag has no "="'],
    [{ setJsonValues: ["a=hunter2"] }, "the value of a is not valid JSON"],
    [{ setJsonValues: ['{"a":hunter2}'] }, "setJsonValues[0] is not valid JSON"],
    [{ setFileValues: ["tls.key=hunter2"] }, "the file for tls.key cannot be read"],
  ])("names the key and not the value in %j", async (options, message) => {
    const error = await failureOf(read(options));
    expect(error).toMatchObject({
      code: "INVALID_VALUES",
      message: expect.stringContaining(message),
    });
    expect(`${error.message}${error.cause}`).not.toContain("hunter2");
  });
});
