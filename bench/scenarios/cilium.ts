import { join } from "node:path";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { type Bench, type Command, type Contender, median } from "../bench.js";
import { withFreshCluster } from "../clusters.js";
import { judge, speedup, type Verdict } from "../report.js";

const chartIn = (corpus: string): string => join(corpus, "charts", "cilium-1.20.0.tgz");
/** Stated to both, so that both render the same objects. */
const VALUES = "cluster.name=bench,operator.replicas=1,kubeProxyReplacement=false";
const CHANGE = "debug.enabled=true";

export async function cilium(bench: Bench, corpus: string): Promise<Verdict[]> {
  const helm = await findProgram("helm");
  const chart = chartIn(corpus);
  const release = ["cilium", chart, "--namespace", "kube-system"];
  const tools: { name: string; install: Command; upgrade: Command }[] = [
    {
      name: "kubewright",
      install: bench.subject("cilium", "install", chart, VALUES),
      upgrade: bench.subject("cilium", "upgrade", chart, CHANGE),
    },
    {
      name: "helm",
      install: [helm, "install", ...release, "--set", VALUES],
      upgrade: [helm, "upgrade", ...release, "--reset-then-reuse-values", "--set", CHANGE],
    },
  ];
  const installs = tools.map(({ name, install }): Contender => ({
    name,
    prepare: () => Promise.resolve([install]),
  }));
  const upgrades = tools.map(({ name, install, upgrade }): Contender => ({
    name,
    async prepare({ cluster }) {
      await bench.run(install, cluster);
      return [upgrade];
    },
  }));
  return [
    judge("Cilium install, 40 ms", await bench.compare(installs, 40, withFreshCluster), 1.5),
    judge("Cilium upgrade, 40 ms", await bench.compare(upgrades, 40, withFreshCluster), 2),
  ];
}

/** Key generation takes a random time, so renders need more runs than the rest. */
const RENDERS_PER_RUN = 5;

export async function render(bench: Bench, corpus: string): Promise<Verdict[]> {
  const chart = chartIn(corpus);
  const template: Command = [
    await findProgram("helm"),
    "template",
    "cilium",
    chart,
    "-n",
    "kube-system",
  ];
  const helm: number[] = [];
  const first: number[] = [];
  const repeated: number[] = [];
  for (let run = 0; run < bench.runs; run++) {
    const { stdout } = await bench.run(bench.subject("render", chart, String(1 + RENDERS_PER_RUN)));
    const [cold = NaN, ...warm] = stdout.trim().split("\n").map(Number);
    first.push(cold);
    repeated.push(...warm);
    while (helm.length < repeated.length) helm.push((await bench.run(template)).seconds * 1000);
  }
  const ms = (times: number[]): string => `${median(times).toFixed(0)} ms`;
  console.log(
    `\nCilium render: first ${ms(first)}, repeated ${ms(repeated)}, helm template ${ms(helm)}`,
  );
  return [speedup("Cilium render, repeated", median(repeated), median(helm), 1)];
}
