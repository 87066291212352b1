import { join } from "node:path";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { type Bench, type Command, median } from "../bench.js";
import { speedup, type Verdict } from "../report.js";

/** Key generation takes a random time, so renders need more runs than the rest. */
const PROCESSES_PER_RUN = 5;
const REPEATS = 3;

/** Medians, in milliseconds. */
interface Times {
  readonly first: number;
  readonly repeated: number;
  readonly helm: number;
}

async function timeRenders(bench: Bench, title: string, chart: string): Promise<Times> {
  const program = await findProgram("helm");
  const template: Command = [program, "template", "bench", chart, "-n", "kube-system"];
  const first: number[] = [];
  const repeated: number[] = [];
  const helm: number[] = [];
  for (let run = 0; run < bench.runs * PROCESSES_PER_RUN; run++) {
    const { stdout } = await bench.run(bench.subject("render", chart, String(1 + REPEATS)));
    const [cold = NaN, ...warm] = stdout.trim().split("\n").map(Number);
    first.push(cold);
    repeated.push(...warm);
    helm.push((await bench.run(template)).seconds * 1000);
  }
  const times = { first: median(first), repeated: median(repeated), helm: median(helm) };
  const figures = Object.entries(times).map(([name, ms]) => `${name} ${ms.toFixed(0)} ms`);
  console.log(`\n${title} render: ${figures.join(", ")}`);
  return times;
}

export async function render(bench: Bench, corpus: string): Promise<Verdict[]> {
  const cilium = await timeRenders(bench, "Cilium", join(corpus, "charts", "cilium-1.20.0.tgz"));
  const monitoring = await timeRenders(
    bench,
    "kube-prometheus-stack",
    join(corpus, "wider", "charts", "kube-prometheus-stack.tgz"),
  );
  return [
    speedup("Cilium render, first", cilium.first, cilium.helm, 1),
    speedup("Cilium render, repeated", cilium.repeated, cilium.helm, 2),
    speedup("kube-prometheus-stack render, first", monitoring.first, monitoring.helm, 1),
  ];
}
