import { expect, it } from "vitest";
import { loadChart } from "../../../src/helm/chart/load.js";
import { Probe } from "../../../src/helm/release/generated/probe.js";
import { tempFolder } from "../../support/temp.js";

async function patternsOf(template: string) {
  const chart = await loadChart(
    tempFolder({
      "Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
      "templates/a.yaml": template,
    }),
  );
  const request = { chart, values: new Map(), signal: new AbortController().signal };
  const release = { name: "app", namespace: "shop", revision: 1, isUpgrade: false };
  return new Probe(request, release).patterns();
}

it("learns nothing from a chart that passes a limit", async () => {
  expect(await patternsOf("{{ until 2000000 }}")).toBeUndefined();
});

it("fails when memory is short, since a retry may find the generated values", async () => {
  await expect(patternsOf('{{ trimAll "a" (repeat 90000000 "b") }}')).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
    message: expect.stringContaining("memory"),
  });
});
