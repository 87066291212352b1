import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../src/index.js";
import { statusReply } from "../../tools/local-cluster/faults.js";
import type { FaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import type { Call } from "./child/job.js";
import { perform } from "./child/perform.js";
import { inflict } from "./inflict.js";
import {
  checkConduct,
  checkForeign,
  checkGenerated,
  checkGoal,
  checkKept,
  checkSecrecy,
  checkSurvivors,
  checkUnchanged,
  outcomeOf,
  violations,
  type Violation,
} from "./invariants.js";
import { launch, type Transcript } from "./launch.js";
import type { Outage } from "./outage.js";
import { patienceFor } from "./patience.js";
import type { FaultKind, Plan, PlannedFault } from "./plan.js";
import { stageApply } from "./scenarios/apply.js";
import { stageCilium } from "./scenarios/cilium.js";
import { stageContest } from "./scenarios/contest.js";
import { stageInstall, stageRollback, stageUninstall, stageUpgrade } from "./scenarios/helm.js";
import { stageStack } from "./scenarios/stack.js";
import { base64, namespaceObject, type Stage, type Step, type World } from "./scenarios/stage.js";
import type { Site } from "./site.js";
import { Tokens } from "./tokens.js";

const STAGES = {
  apply: stageApply,
  delete: stageApply,
  install: stageInstall,
  upgrade: stageUpgrade,
  rollback: stageRollback,
  uninstall: stageUninstall,
  contest: stageContest,
  cilium: stageCilium,
  "stack install": stageStack,
  "stack change": stageStack,
  "stack destroy": stageStack,
};
/** How every release record begins, as a Secret holds it. The values are packed inside. */
const PACKED_RELEASE = base64("H4sIAAAAA");

export interface SeedResult {
  readonly plan: Plan;
  readonly struck: readonly FaultKind[];
  /** Of the run with faults. */
  readonly outcome: string;
  readonly violations: readonly Violation[];
  /** Each run's requests, and how it ended. */
  readonly trace: readonly string[];
}

/** One seed's runs, in a namespace and behind a proxy of its own. */
export class Trial {
  /** Resolves once the set-up has ended, however it went. */
  readonly staged: Promise<unknown>;
  readonly #stage: Promise<Stage>;
  readonly #site: Site;
  readonly #plan: Plan;
  readonly #namespace: string;
  /** The namespace of the seed's context, if its calls leave the choice to that. */
  readonly #context: string | undefined;
  readonly #sentinel = `sentinel-${randomUUID()}`;
  readonly #violations: Violation[] = [];
  readonly #trace: string[] = [];
  readonly #struck = new Set<FaultKind>();
  readonly #beganAt = performance.now();
  #stagingMs = 0;

  /** The set-up begins at once. */
  constructor(site: Site, plan: Plan) {
    this.#site = site;
    this.#plan = plan;
    this.#namespace = `seed-${plan.seed}-${randomUUID().slice(0, 8)}`;
    this.#context = plan.twoContexts ? this.#namespace : undefined;
    this.#stage = this.#setStage();
    this.staged = Promise.allSettled([this.#stage]);
  }

  async run(outage?: Outage): Promise<SeedResult> {
    const plan = this.#plan;
    let outcome = "not run";
    try {
      const stage = await this.#stage;
      try {
        outcome = await this.#play(stage, outage);
      } finally {
        await stage.clear?.();
      }
    } catch (error) {
      this.#violations.push({ invariant: "converges", detail: `outside the runs: ${error}` });
    } finally {
      void outage?.reach(this);
    }
    const struck = [...this.#struck];
    return { plan, struck, outcome, violations: this.#violations, trace: this.#trace };
  }

  async #setStage(): Promise<Stage> {
    const { local, charts } = this.#site;
    const [plan, namespace] = [this.#plan, this.#namespace];
    await local.api.create(namespaceObject(namespace));
    return STAGES[plan.scenario]({
      local,
      plan,
      namespace,
      // A name of its own, so that a record in the wrong namespace does not fail other seeds.
      name: this.#context ?? "shop",
      place: this.#context ? {} : { namespace },
      sentinel: this.#sentinel,
      charts,
      run: (call, context) => this.#perform(call, context),
    });
  }

  /** Makes a call in this process, with no proxy. */
  async #perform(call: Call, namespace = this.#context): Promise<unknown> {
    const { local, cluster } = this.#site;
    if (!namespace) return perform(cluster, call, {});
    const own = connect({ kubeconfig: local.kubeconfigWith({ namespace }) });
    return perform(own, call, {}).finally(() => own.close());
  }

  async #play(stage: Stage, outage: Outage | undefined): Promise<string> {
    const before = await stage.read();
    this.#stagingMs = performance.now() - this.#beganAt;
    const worlds = [before];
    const judge = async (step: Step, run: Transcript): Promise<string> => {
      const outcome = outcomeOf(run);
      const world = await stage.read();
      this.#violations.push(
        ...checkKept(step.keeps ?? [], worlds.at(-1)!, world),
        ...checkSurvivors(stage.spared, before, world),
        ...checkForeign(stage.foreign ?? [], world),
        ...(outcome === "converged" ? checkGoal(step.goal(world), stage, world) : []),
      );
      worlds.push(world);
      return outcome;
    };

    const { withProxy } = this.#site;
    const { http2, faults } = this.#plan;
    const first = await withProxy(http2, (via) =>
      this.#attempt(via, stage.first, faults, { outage, meddle: stage.meddle }),
    );
    await outage?.reach(this).then(() => outage.over);
    const outcome = await judge(stage.first, first);
    if (this.#violations.length > 0) return outcome;

    if (outcome !== "converged") {
      // With no faults the protocol matters little, and HTTP/2 costs one handshake.
      const again = await withProxy(true, (via) => this.#attempt(via, stage.again, []));
      const second = await judge(stage.again, again);
      if (second !== "converged") {
        const detail = `the run without faults ended in ${second}`;
        this.#violations.push({ invariant: "converges", detail });
      }
      if (stage.again === stage.first) {
        this.#violations.push(...checkGenerated(stage.generated ?? [], worlds));
      }
    }
    if (this.#violations.length === 0) {
      await this.#repeat(
        stage,
        outcome === "converged" ? stage.first : stage.again,
        worlds.at(-1)!,
      );
    }
    return outcome;
  }

  async #repeat(stage: Stage, step: Step, converged: World): Promise<void> {
    await this.#perform(step.call).catch((error: unknown) => {
      this.#violations.push({
        invariant: "repeats",
        detail: `the call, made once more, failed: ${error}`,
      });
    });
    this.#violations.push(...checkUnchanged(step.goal(converged), converged, await stage.read()));
  }

  async #attempt(
    proxy: FaultProxy,
    step: Step,
    faults: readonly PlannedFault[],
    { outage, meddle }: { outage?: Outage } & Pick<Stage, "meddle"> = {},
  ) {
    const { local, folder, command } = this.#site;
    const tokens = new Tokens(join(folder, randomUUID()), local.token);
    const kubeconfig = {
      server: proxy.server,
      certificateAuthorityData: local.ca.base64,
      tokenFile: tokens.file,
      namespace: this.#context,
    };
    const { timeoutMs, ...tuning } = patienceFor({ ...this.#plan, faults }, this.#stagingMs);
    const child = launch(command, folder, {
      call: step.call,
      connection: { kubeconfig, ...tuning },
      timeoutMs: this.#site.timeoutMs ?? timeoutMs,
    });
    const crash = async () => outage?.reach(this);
    const rule = inflict(faults, { ...child, proxy, tokens, crash }, this.#struck);
    proxy.setRule(rule);
    const cutOff = async (ms: number) => {
      this.#struck.add("outage");
      proxy.setRule(() => statusReply(500, "InternalError", "etcd is down"));
      await sleep(ms);
      proxy.setRule(rule);
    };
    let hasEnded = false;
    const [run, mishaps = []] = await Promise.all([
      child.transcript.finally(() => (hasEnded = true)),
      meddle?.({ hasEnded: () => hasEnded, cutOff }),
    ]);

    this.#violations.push(
      ...violations("takes turns", mishaps),
      ...checkConduct(run, faults.length > 0 ? this.#struck : new Set()),
      ...checkSecrecy(run, [this.#sentinel, PACKED_RELEASE, ...tokens.issued]),
    );
    this.#trace.push(...traceOf(proxy, run));
    return run;
  }
}

function traceOf({ requests }: FaultProxy, run: Transcript): string[] {
  const lines = requests.map(({ method, path, isWatch, status = "no answer" }, index) => {
    return `${index + 1}. ${isWatch ? "WATCH" : method} ${path}: ${status}`;
  });
  const error = run.notes.find(({ type }) => type === "error");
  return [...lines, `=> ${outcomeOf(run)} ${error?.text.split("\n")[0] ?? ""}`];
}
