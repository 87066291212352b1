import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, it } from "vitest";
import { describeWithCorpus } from "../../support/corpus.js";
import { expectObjectsOfHelm } from "./corpus-oracle.js";
import { expectBothRefuse } from "./oracle.js";

const DEFAULTS = "its defaults";

/** These lack a value that the chart requires, or turn on a dependency that the corpus omits. */
const REFUSED = [
  "argo-cd-10.1.1 with ha-autoscaling-values.yaml",
  "argo-cd-10.1.1 with ha-static-values.yaml",
  "k8s-monitoring with its defaults",
  "nr-k8s-otel-collector with its defaults",
  "opentelemetry-collector with its defaults",
];

/** The most demanding and the most unusual. `KUBEWRIGHT_WHOLE_CORPUS=1` runs all the others too. */
const USUAL_SHARE = [
  "envoy-gateway with bitnami_envoy-gateway-on.yaml",
  "hull-test with generic.yaml",
  "istiod with its defaults",
  "k8s-monitoring with include-by-namespace-plus-integrations.yaml",
  "nats with helm_charts_nats-on.yaml",
  "opentelemetry-collector with alternate-config.yaml",
  "redpanda-connectors with 02-broker-tls-values.yaml",
  "spinnaker with its defaults",
  "victoria-metrics-cluster with charts_victoria-metrics-cluster-on.yaml",
];

describeWithCorpus("the wider corpus renders to the objects of helm template", ({ corpus }) => {
  const cases = readdirSync(join(corpus, "wider", "charts")).flatMap((archive) => {
    const name = basename(archive, ".tgz");
    const folder = join(corpus, "wider", "values", name);
    return [DEFAULTS, ...(existsSync(folder) ? readdirSync(folder) : [])].map((file) => ({
      title: `${name} with ${file}`,
      chart: join(corpus, "wider", "charts", archive),
      valuesFiles: file === DEFAULTS ? [] : [join(folder, file)],
    }));
  });

  it("has each case that this file names", () => {
    expect(cases.map(({ title }) => title)).toEqual(
      expect.arrayContaining([...REFUSED, ...USUAL_SHARE]),
    );
  });

  for (const { title, chart, valuesFiles } of cases) {
    if (!process.env.KUBEWRIGHT_WHOLE_CORPUS && !USUAL_SHARE.includes(title)) continue;
    it(title, async () => {
      if (!REFUSED.includes(title)) return expectObjectsOfHelm(chart, { valuesFiles });
      expect((await expectBothRefuse(chart, { valuesFiles })).code).toBe("RENDER_FAILED");
    });
  }
});
