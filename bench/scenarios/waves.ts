import { join } from "node:path";
import { startLatencyRelay } from "../../tools/local-cluster/latency-relay.js";
import type { Bench } from "../bench.js";
import { withApiServer } from "../clusters.js";
import { atMost, type Verdict } from "../report.js";

const CLUSTERS = 100;

/**
 * So many API servers would not fit on one machine. Each cluster is an address of its own in front
 * of the same server, and so has its own connection and discovery in the process that is measured.
 */
export function waves(bench: Bench, corpus: string): Promise<Verdict[]> {
  return withApiServer(async (local) => {
    const relays = await Promise.all(
      Array.from({ length: CLUSTERS }, () => startLatencyRelay(local, 40)),
    );
    try {
      const kubeconfigs = relays.map(({ kubeconfigPath }) => kubeconfigPath);
      const fleet = bench.subject("waves", join(corpus, "charts"), ...kubeconfigs);
      const { seconds, peakMegabytes } = await bench.run(fleet, undefined, { watchMemory: true });
      const work = `${CLUSTERS} simulated clusters in waves`;
      console.log(`\n${work}, 40 ms: ${seconds.toFixed(1)} s, ${peakMegabytes.toFixed(0)} MB`);
      return [atMost(work, peakMegabytes, 1000, "MB")];
    } finally {
      await Promise.all(relays.map((relay) => relay.stop()));
    }
  });
}
