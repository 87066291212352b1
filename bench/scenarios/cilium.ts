import { join } from "node:path";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { type Bench, type Command, type Contender } from "../bench.js";
import { withFreshCluster } from "../clusters.js";
import { judge, type Verdict } from "../report.js";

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
    judge("Cilium install, 40 ms", await bench.compare(installs, 40, withFreshCluster), 2.5),
    judge("Cilium upgrade, 40 ms", await bench.compare(upgrades, 40, withFreshCluster), 3),
  ];
}
