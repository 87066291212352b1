import fc from "fast-check";
import { expect, it } from "vitest";
import { hasCode } from "../../../src/core/error.js";
import { parseTemplate } from "../../../src/helm/template/engine.js";
import { nearTemplates, printfTemplates, programs } from "./generators.js";
import { compareWithHelm, VALUES } from "./oracle.js";
import { sampling } from "../../support/sampling.js";

it.each([
  ["printf formats", printfTemplates, 0.99],
  ["programs", programs, 0.3],
  ["damaged templates", nearTemplates, 0.05],
])("agrees with helm on generated %s", async (_, arbitrary, leastRendered) => {
  const templates = fc.sample(arbitrary, sampling(100));
  const { disagreements, failures } = await compareWithHelm(templates, VALUES);
  expect(disagreements).toEqual([]);
  expect(1 - failures / templates.length).toBeGreaterThan(leastRendered);
});

it("parses any bytes, or says on which line it cannot", () => {
  const bytes = fc.uint8Array().map((array) => `{{${Buffer.from(array).toString("latin1")}`);
  const property = fc.property(fc.oneof(nearTemplates, bytes), (source) => {
    try {
      parseTemplate("case", source);
    } catch (error) {
      if (!hasCode(error, "RENDER_FAILED")) throw error;
      expect(error.source?.line).toBeLessThanOrEqual(source.split("\n").length);
    }
  });
  fc.assert(property, sampling(1000));
});
