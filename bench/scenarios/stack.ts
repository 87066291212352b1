import { join } from "node:path";
import { findProgram } from "../../tools/local-cluster/programs.js";
import type { Bench, Command, Contender } from "../bench.js";
import { withFreshCluster } from "../clusters.js";
import { judge, type Verdict } from "../report.js";

/** A release as a helmfile states it. Both tools are given the same list. */
export interface Release {
  readonly name: string;
  readonly namespace: string;
  readonly chart: string;
  readonly values: readonly [Record<string, unknown>];
  /** Each is `namespace/name`. */
  readonly needs: readonly string[];
}

/** The values switch off the hooks that are Jobs, since neither tool is to wait for a pod. */
export function releasesIn(corpus: string): Release[] {
  const release = (
    id: string,
    version: string,
    needs: readonly string[],
    values: Record<string, unknown> = {},
  ): Release => {
    const [namespace = "", name = ""] = id.split("/");
    const chart = join(corpus, "charts", `${name}-${version}.tgz`);
    return { name, namespace, chart, values: [values], needs };
  };
  const [network, certs] = ["kube-system/cilium", "certs/cert-manager"];
  return [
    release(network, "1.20.0", [], {
      cluster: { name: "bench" },
      operator: { replicas: 1 },
      kubeProxyReplacement: false,
    }),
    release(certs, "v0.0.0", [network], {
      crds: { enabled: true },
      startupapicheck: { enabled: false },
    }),
    release("data/postgresql", "17.1.0", [network]),
    release("monitoring/prometheus", "29.27.0", [network]),
    release("edge/traefik", "41.3.0", [certs]),
    release("ingress/ingress-nginx", "4.15.1", [certs], {
      controller: { admissionWebhooks: { enabled: false } },
    }),
  ];
}

export async function stack(bench: Bench, corpus: string): Promise<Verdict[]> {
  const [helmfile, helm] = await Promise.all([findProgram("helmfile"), findProgram("helm")]);
  const releases = JSON.stringify(releasesIn(corpus));
  const file = bench.file("helmfile.yaml", `releases: ${releases}\n`);
  const tools: { name: string; sync: Command }[] = [
    { name: "kubewright", sync: bench.subject("stack", releases) },
    {
      name: "helmfile sync",
      sync: [helmfile, "sync", "--file", file, "--helm-binary", helm, "--skip-deps"],
    },
  ];
  const firsts = tools.map(({ name, sync }): Contender => ({
    name,
    prepare: () => Promise.resolve([sync]),
  }));
  const repeats = tools.map(({ name, sync }): Contender => ({
    name,
    async prepare({ cluster }) {
      await bench.run(sync, cluster);
      return [sync];
    },
  }));
  const work = "Cilium and five charts";
  return [
    judge(`${work}, 40 ms`, await bench.compare(firsts, 40, withFreshCluster), 2.5),
    judge(`${work} again, 40 ms`, await bench.compare(repeats, 40, withFreshCluster), 7),
  ];
}
