import { beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { readArchive } from "../../src/helm/chart/archive.js";
import { ChartLimits } from "../../src/helm/chart/limits.js";
import { renderChart } from "../../src/helm/index.js";
import { Build } from "../../src/kustomize/build.js";
import { readResources } from "../../src/kustomize/load/resources.js";
import { toObjectsInSlices } from "../../src/manifest/input.js";
import { DecryptedValues } from "../../src/manifest/internal.js";
import { pack } from "../helm/chart/archives.js";
import { chartFolder } from "../helm/render/oracle.js";
import { widget } from "./aliases.js";

const COUNT = 200;
const names = Array.from({ length: COUNT }, (_, index) => `n${index}`);
/** Each document gives a warning. */
const stream = names.map((name) => widget(name, "spec: 1\nspec: 2\n")).join("---\n");

describe("a long reading hears an abort from a later turn of the event loop", () => {
  let controller: AbortController;
  const abortSoon = () => void setImmediate((own) => own.abort(), controller);

  beforeEach(() => {
    controller = new AbortController();
    // Each look at the clock takes a millisecond, however fast the machine is.
    const now = performance.now.bind(performance);
    let looks = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + looks++);
    onTestFinished(() => clock.mockRestore());
  });

  it("in manifests", async () => {
    abortSoon();
    await expect(toObjectsInSlices(stream, controller.signal)).rejects.toMatchObject({
      code: "ABORTED",
    });
  });

  it("in a kustomization's file", async () => {
    abortSoon();
    const build = new Build(controller.signal, new DecryptedValues(), undefined);
    await expect(
      readResources({ text: stream, locate: (line) => ({ line }) }, build),
    ).rejects.toMatchObject({ code: "ABORTED" });
  });

  it("in an archive", async () => {
    const limits = new ChartLimits("demo");
    vi.spyOn(limits, "admit").mockImplementationOnce(abortSoon);
    const archive = pack(names.map((name) => ({ path: `demo/${name}` })));
    await expect(readArchive(archive, "demo", limits, controller.signal)).rejects.toMatchObject({
      code: "ABORTED",
    });
  });

  it.each(["templates", "crds"])("in a chart's %s", async (folder) => {
    const onWarning = vi.fn().mockImplementationOnce(abortSoon);
    const chart = chartFolder({ [`${folder}/all.yaml`]: stream });
    await expect(
      renderChart({ name: "demo", chart, onWarning, signal: controller.signal }),
    ).rejects.toMatchObject({ code: "ABORTED" });
    expect(onWarning.mock.calls.length).toBeLessThan(COUNT / 2);
  });
});
