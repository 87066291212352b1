import { expect, it } from "vitest";
import { renderChart } from "kubewright/helm";
import { MULTIPLYING } from "./multiplying.js";

it.for([
  "aliases of a long text",
  "aliases of unlisted subcharts",
  "aliases of many templates",
  "aliases of large CRDs",
  "many versions of a subchart",
  "long metadata",
  "an import to a long path",
])("refuses %s", async (name) => {
  const [limit, make] = MULTIPLYING[name]!;
  await expect(renderChart({ name: "demo", chart: make() })).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
    message: expect.stringContaining(limit),
  });
});
