import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { FaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import type { Call } from "./child/job.js";
import { perform } from "./child/perform.js";
import { inflict } from "./inflict.js";
import {
  checkConduct,
  checkGoal,
  checkSecrecy,
  checkSurvivors,
  outcomeOf,
  type Violation,
} from "./invariants.js";
import { launch, type Transcript } from "./launch.js";
import type { Outage } from "./outage.js";
import { patienceFor } from "./patience.js";
import type { FaultKind, Plan, PlannedFault } from "./plan.js";
import { stageApply } from "./scenarios/apply.js";
import { stageCilium } from "./scenarios/cilium.js";
import { stageHelm } from "./scenarios/helm.js";
import { base64, type Stage, type Step } from "./scenarios/stage.js";
import type { Site } from "./site.js";
import { Tokens } from "./tokens.js";

const STAGES = { apply: stageApply, helm: stageHelm, cilium: stageCilium };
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
    const { local, cluster, charts } = this.#site;
    const plan = this.#plan;
    const namespace = `seed-${plan.seed}-${randomUUID().slice(0, 8)}`;
    await local.api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    const run = (call: Call) => perform(cluster, call, {});
    return STAGES[plan.scenario]({ local, plan, namespace, sentinel: this.#sentinel, charts, run });
  }

  async #play(stage: Stage, outage: Outage | undefined): Promise<string> {
    const before = await stage.read();
    this.#stagingMs = performance.now() - this.#beganAt;
    const judge = async (step: Step, run: Transcript): Promise<string> => {
      const outcome = outcomeOf(run);
      const world = await stage.read();
      this.#violations.push(...checkSurvivors(stage.spared, before, world));
      if (outcome === "converged") {
        this.#violations.push(...checkGoal(step.goal(world), stage.spared, world));
      }
      return outcome;
    };

    const { withProxy } = this.#site;
    const { http2, faults } = this.#plan;
    const first = await withProxy(http2, (via) => this.#attempt(via, stage.first, faults, outage));
    await outage?.reach(this).then(() => outage.over);
    const outcome = await judge(stage.first, first);
    if (outcome === "converged" || this.#violations.length > 0) return outcome;

    // With no faults the protocol matters little, and HTTP/2 costs one handshake.
    const again = await withProxy(true, (via) => this.#attempt(via, stage.again, []));
    const second = await judge(stage.again, again);
    if (second !== "converged") {
      const detail = `the run without faults ended in ${second}`;
      this.#violations.push({ invariant: "converges", detail });
    }
    return outcome;
  }

  async #attempt(proxy: FaultProxy, step: Step, faults: readonly PlannedFault[], outage?: Outage) {
    const { local, folder, command } = this.#site;
    const tokens = new Tokens(join(folder, randomUUID()), local.token);
    const kubeconfig = {
      server: proxy.server,
      certificateAuthorityData: local.ca.base64,
      tokenFile: tokens.file,
    };
    const { timeoutMs, ...tuning } = patienceFor({ ...this.#plan, faults }, this.#stagingMs);
    const child = launch(command, folder, {
      call: step.call,
      connection: { kubeconfig, ...tuning },
      timeoutMs: this.#site.timeoutMs ?? timeoutMs,
    });
    const crash = async () => outage?.reach(this);
    proxy.setRule(inflict(faults, { ...child, proxy, tokens, crash }, this.#struck));
    const run = await child.transcript;

    this.#violations.push(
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
