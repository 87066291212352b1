import { describe, expect, it } from "vitest";
import { renderChart } from "../../../src/helm/render-chart.js";
import { tempFile } from "../../support/temp.js";
import { chartFolder, expectSameAsHelm, failureOf, showing, subchart } from "../render/oracle.js";

const dump = { "templates/a.yaml": showing(".Values") };

describe.concurrent("values in a file", () => {
  it.each(["a: |\n  x", "a: >\n  x", "a: |+\n  x", "a: |-\n  x", "b: 1\r\n---\r\na: |\r\n  x"])(
    "end as in helm if the file is %j, with no final line break",
    async (text) => {
      await expectSameAsHelm(chartFolder(dump), { valuesFiles: [tempFile("a.yaml", text)] });
      await expectSameAsHelm(chartFolder({ ...dump, "values.yaml": text }));
    },
  );
});

describe.concurrent("values that SOPS encrypted", () => {
  const cipher = "ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]";
  const yaml = `password: ${cipher}\nsops:\n  mac: ${cipher}\n  version: 3.9.0\n`;
  const json = JSON.stringify({ data: cipher, sops: { mac: cipher } }, null, "\t");
  const dotenv = `PASSWORD=${cipher}\nsops_mac=${cipher}\n`;
  const file = (text) => tempFile("secrets", text);

  it.each([
    ["a YAML file", () => ({ valuesFiles: [file(yaml)] })],
    ["a JSON file", () => ({ valuesFiles: [file(json)] })],
    ["a later document", () => ({ valuesFiles: [file(`a: 1\n---\n${yaml}`)] })],
    ["a part of a file", () => ({ valuesFiles: [file(`db:\n  password: ${cipher}`)] })],
    ["an object", () => ({ values: JSON.parse(json) })],
    ["a binary file to set", () => ({ setFileValues: [`key=${file(json)}`] })],
    ["a dotenv file to set", () => ({ setFileValues: [`env=${file(dotenv)}`] })],
    ["JSON to set", () => ({ setJsonValues: [json] })],
    ["a chart", () => ({ chart: chartFolder({ "values.yaml": yaml }) })],
    ["a subchart", () => ({ chart: chartFolder(subchart("sub", { "values.yaml": yaml })) })],
  ])("are refused in %s", async (_, options) => {
    const error = await failureOf(renderChart({ name: "a", chart: chartFolder(), ...options() }));
    expect(error.code).toMatch(/^INVALID_(VALUES|CHART)$/);
    expect(error.message).toContain("encrypted with SOPS");
  });

  it("pass as a whole document further down, which an operator decrypts", () =>
    expectSameAsHelm(chartFolder(dump), {
      valuesFiles: [
        file(`sops: {enabled: true}\nextraObjects: [${JSON.stringify(JSON.parse(json))}]`),
      ],
    }));
});
