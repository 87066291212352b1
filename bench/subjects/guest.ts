// Arguments: plan | apply, the corpus, and stall | abort. Prints the longest of those, in milliseconds.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, KubewrightError } from "kubewright";
import { Stack } from "kubewright/stack";

const ABORT_STEP_MS = 250;

const [verb, corpus = "", measure] = process.argv.slice(2);
const stack = new Stack(connect(), {
  name: "platform",
  parts: {
    network: { cilium: { chart: join(corpus, "charts", "cilium-1.20.0.tgz") } },
    monitoring: {
      helm: {
        chart: join(corpus, "wider", "charts", "kube-prometheus-stack.tgz"),
        namespace: "monitoring",
        createNamespace: true,
        // The webhooks' certificate comes from a Job, which nothing here would run.
        values: {
          prometheusOperator: { admissionWebhooks: { enabled: false }, tls: { enabled: false } },
        },
      },
    },
  },
});

function call(signal?: AbortSignal): Promise<unknown> {
  return stack[verb === "plan" ? "plan" : "apply"]({ waitForRollout: false, signal });
}

async function longestStall(): Promise<number> {
  let lastTick = performance.now();
  let longest = 0;
  const ticker = setInterval(() => {
    longest = Math.max(longest, performance.now() - lastTick);
    lastTick = performance.now();
  }, 1);
  await call();
  // One more tick ends the last gap.
  await sleep(2);
  clearInterval(ticker);
  return longest;
}

/** Aborts later each time, until a call finishes first. */
async function slowestAbort(): Promise<number> {
  let slowest = 0;
  for (let delayMs = ABORT_STEP_MS; ; delayMs += ABORT_STEP_MS) {
    const controller = new AbortController();
    const dueAt = performance.now() + delayMs;
    const timer = setTimeout(() => controller.abort(), delayMs);
    const hasFinished = await call(controller.signal).then(
      () => true,
      (error: unknown) => {
        if (error instanceof KubewrightError && error.code === "ABORTED") return false;
        throw error;
      },
    );
    clearTimeout(timer);
    // A call that finishes after its abort was due has ignored it for that long.
    slowest = Math.max(slowest, performance.now() - dueAt);
    if (hasFinished) return slowest;
  }
}

console.log(await (measure === "abort" ? slowestAbort() : longestStall()));
