import { join } from "node:path";
import { readManifests } from "kubewright";
import { findProgram } from "../../tools/local-cluster/programs.js";
import type { Bench, Command, Contender } from "../bench.js";
import { withFreshCluster } from "../clusters.js";
import { floorCommand } from "../floor.js";
import { judge, type Verdict } from "../report.js";

export async function kubePrometheus(bench: Bench, corpus: string): Promise<Verdict[]> {
  const kubectl = await findProgram("kubectl");
  const folder = join(corpus, "manifests", "kube-prometheus");
  const objects = await readManifests(folder);
  const ours = (verb: string): Command =>
    bench.subject("applier", verb, folder, JSON.stringify({ waitForRollout: false }));
  const contenders = (verb: "apply" | "plan", peer: readonly Command[]): Contender[] => [
    { name: "kubewright", prepare: () => Promise.resolve([ours(verb)]) },
    {
      name: "kubectl",
      async prepare({ door }) {
        await bench.run([kubectl, "get", "namespaces"], door);
        return peer;
      },
    },
    {
      name: "floor",
      prepare: async (place) => [
        await floorCommand(bench, place, objects, { dryRun: verb === "plan" }),
      ],
    },
  ];
  const recipe: Command[] = [
    [kubectl, "apply", "--server-side", "-f", join(folder, "setup")],
    [kubectl, "wait", "--for", "condition=Established", "--all", "CustomResourceDefinition"],
    [kubectl, "apply", "--server-side", "-f", folder],
  ];
  const diff: Command = [kubectl, "diff", "--server-side", "--force-conflicts", "-R", "-f", folder];

  const applied = await bench.compare(contenders("apply", recipe), 40, withFreshCluster);
  const planned = await withFreshCluster(async (cluster) => {
    await bench.run(ours("apply"), cluster);
    return bench.compare(contenders("plan", [diff]), 40, (use) => use(cluster));
  });
  return [
    judge("kube-prometheus on an empty cluster, 40 ms", applied, 2.5),
    judge("kube-prometheus's plan, 40 ms", planned, 5),
  ];
}
