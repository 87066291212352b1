import { Outage } from "./outage.js";
import { restarts, type Plan } from "./plan.js";
import { Trial, type SeedResult } from "./seed.js";
import type { Site } from "./site.js";

/** Most of a seed's time goes on waiting: for a deadline, or for a dead run's lock to expire. */
const CONCURRENT_SEEDS = 32;
const SEEDS_PER_RESTART = 14;

/** Runs the seeds side by side, and those that restart the server last. */
export async function runCampaign(
  site: Site,
  plans: readonly Plan[],
  onResult: (result: SeedResult) => void = () => undefined,
): Promise<SeedResult[]> {
  const results: SeedResult[] = [];
  async function run(trial: Trial, outage?: Outage): Promise<void> {
    const result = await trial.run(outage);
    results.push(result);
    onResult(result);
  }
  /** One set-up at a time, so that a busy machine slows the start of seeds and not their runs. */
  async function runAll(queue: readonly Plan[], atOnce: number): Promise<void> {
    const running = new Set<Promise<unknown>>();
    for (const plan of queue) {
      if (running.size === atOnce) await Promise.race(running);
      const trial = new Trial(site, plan);
      const done: Promise<unknown> = run(trial).then(() => running.delete(done));
      running.add(done);
      await trial.staged;
    }
    await Promise.all(running);
  }

  const steady = plans.filter((plan) => !restarts(plan));
  const sharing = steady.filter((plan) => !isCilium(plan));
  await Promise.all([runAll(steady.filter(isCilium), 1), runAll(sharing, CONCURRENT_SEEDS)]);
  for (const wave of toWaves(plans.filter(restarts))) {
    const outage = new Outage(site.local, wave.length);
    await Promise.all([outage.over, ...wave.map((plan) => run(new Trial(site, plan), outage))]);
  }
  return results.sort((a, b) => a.plan.seed - b.plan.seed);
}

function isCilium({ scenario }: Plan): boolean {
  return scenario === "cilium";
}

function toWaves(plans: readonly Plan[]): Plan[][] {
  const waves: Plan[][] = [];
  for (const plan of plans) {
    const open = waves.find(
      (wave) => wave.length < SEEDS_PER_RESTART && !(isCilium(plan) && wave.some(isCilium)),
    );
    if (open) open.push(plan);
    else waves.push([plan]);
  }
  return waves;
}
