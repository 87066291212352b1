import { startLatencyRelay } from "../../tools/local-cluster/latency-relay.js";
import { type Bench, median } from "../bench.js";
import { withApiServer } from "../clusters.js";
import { atMost, type Verdict } from "../report.js";

/** In this order on one cluster, so that the last two find the stack in place. */
const CALLS = [
  { verb: "plan", title: "A stack's first plan" },
  { verb: "apply", title: "A stack's first apply" },
  { verb: "plan", title: "A stack's second plan" },
  { verb: "apply", title: "A stack's second apply" },
] as const;

/** What a stack of Cilium and kube-prometheus-stack does to the process that hosts it. */
export async function guest(bench: Bench, corpus: string): Promise<Verdict[]> {
  const measure = (
    what: "stall" | "abort",
    calls: readonly { verb: string }[],
  ): Promise<number[]> =>
    withApiServer(async (cluster) => {
      const relay = await startLatencyRelay(cluster, 40);
      try {
        const times: number[] = [];
        for (const { verb } of calls) {
          const { stdout } = await bench.run(bench.subject("guest", verb, corpus, what), relay);
          times.push(Number(stdout));
        }
        return times;
      } finally {
        await relay.stop();
      }
    });
  const stalls: number[][] = [];
  while (stalls.length < bench.runs) stalls.push(await measure("stall", CALLS));
  const firstCalls = CALLS.slice(0, 2);
  const aborts = await measure("abort", firstCalls);
  return [
    ...CALLS.map(({ title }, index) =>
      atMost(`${title}, longest stall`, median(stalls.map((run) => run[index] ?? NaN)), 100, "ms"),
    ),
    ...firstCalls.map(({ title }, index) =>
      atMost(`${title}, slowest abort`, aborts[index] ?? NaN, 1000, "ms"),
    ),
  ];
}
