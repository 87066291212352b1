// npm run bench -- [--runs 3] [scenario ...]. The method: docs/contributing/benchmarks.md.
import { parseArgs } from "node:util";
import { Bench } from "./bench.js";
import { printVerdicts, type Verdict } from "./report.js";
import { cilium } from "./scenarios/cilium.js";
import { configMaps, scale } from "./scenarios/config-maps.js";
import { guest } from "./scenarios/guest.js";
import { kubePrometheus } from "./scenarios/kube-prometheus.js";
import { kubeflow, kustomizeScale } from "./scenarios/kustomize.js";
import { importTime, waits } from "./scenarios/latency.js";
import { render } from "./scenarios/render.js";
import { stack } from "./scenarios/stack.js";
import { streams } from "./scenarios/streams.js";
import { waves } from "./scenarios/waves.js";

type Scenario = (bench: Bench) => Promise<Verdict[]>;

function withCorpus(scenario: (bench: Bench, corpus: string) => Promise<Verdict[]>): Scenario {
  const corpus = process.env.KUBEWRIGHT_CORPUS;
  return async (bench) => {
    if (corpus) return scenario(bench, corpus);
    console.log(
      `\nSkipped ${scenario.name}: it needs KUBEWRIGHT_CORPUS to name the corpus folder.`,
    );
    return [];
  };
}

const scenarios: Record<string, Scenario> = {
  "config-maps": configMaps,
  "kube-prometheus": withCorpus(kubePrometheus),
  cilium: withCorpus(cilium),
  stack: withCorpus(stack),
  guest: withCorpus(guest),
  waves: withCorpus(waves),
  render: withCorpus(render),
  kubeflow: withCorpus(kubeflow),
  "kustomize-scale": kustomizeScale,
  import: importTime,
  waits,
  streams,
  scale,
};

const { values, positionals } = parseArgs({
  options: { runs: { type: "string", default: "3" } },
  allowPositionals: true,
});
const chosen = (positionals.length > 0 ? positionals : Object.keys(scenarios)).map((name) => {
  const scenario = scenarios[name];
  if (!scenario) throw new Error(`The scenarios are ${Object.keys(scenarios).join(", ")}.`);
  return scenario;
});

const bench = await Bench.open(Number(values.runs));
const verdicts: Verdict[] = [];
try {
  for (const scenario of chosen) verdicts.push(...(await scenario(bench)));
} finally {
  bench.close();
}
printVerdicts(verdicts);
if (verdicts.some(({ met }) => !met)) process.exitCode = 1;
