import { isDeepStrictEqual } from "node:util";
import { type Brought, Remembered, type Run } from "../../../apply/internal.js";
import { findCapabilities } from "../../render/capabilities.js";
import { Inquiry } from "../../render/inquiry.js";
import { repeatLookups } from "../../render/lookup.js";
import type { History } from "../history/history.js";
import { type DeployOptions, type Draft, draftRevision, type Proposal } from "./draft.js";

/** A draft, and all that it was made from. */
interface Drafted {
  readonly draft: Remembered<Draft>;
  readonly history: History;
  readonly proposal: Proposal;
  readonly inquiry: Inquiry;
}

/** Drafts one step's revision, and renders again only if the chart would get another answer. */
export class Drafter {
  #last: Drafted | undefined;
  #latest: Draft | undefined;

  /** The last draft that it made, which may be outdated. */
  get latest(): Draft | undefined {
    return this.#latest;
  }

  /** What the last draft looked up, and another part of the stack has yet to write. */
  get awaited(): readonly Brought[] {
    return this.#last?.inquiry.awaited ?? [];
  }

  /** Asks the last draft's questions again, and forgets that draft if an answer differs. */
  async refresh(run: Run): Promise<void> {
    const last = this.#last;
    this.#last = undefined;
    if (!last?.draft.isOf(run)) return;
    const cluster = last.proposal.isOffline ? undefined : run.cluster;
    const inquiry = new Inquiry(run.forecast);
    const { hasAskedForApis, queries } = last.inquiry;
    const [capabilities, isAnswered] = await Promise.all([
      hasAskedForApis ? findCapabilities({ cluster, inquiry }, run.signal) : undefined,
      repeatLookups({ cluster, inquiry }, queries, run.signal),
    ]);
    const hasSameApis = last.inquiry.hasSameApis(inquiry, capabilities?.served ?? []);
    if (isAnswered && hasSameApis && last.inquiry.hasSameLookups(inquiry)) {
      this.#last = { ...last, inquiry };
    }
  }

  /** Like `draftRevision`. */
  async draft(
    run: Run,
    history: History,
    proposal: Proposal,
    options: DeployOptions,
  ): Promise<Draft> {
    const last = this.#last;
    if (last?.history.hasEntries(history.entries) && isSameProposal(last.proposal, proposal)) {
      return restamped({ ...(await last.draft.recall(run)), history });
    }
    this.#last = undefined;
    const inquiry = new Inquiry(run.forecast);
    const draft = new Remembered(run, (own) =>
      draftRevision(own, history, { ...proposal, inquiry }, options),
    );
    const made = await draft.value;
    this.#last = { draft, history, proposal, inquiry };
    this.#latest = made;
    return made;
  }
}

/** The rest of a proposal follows from the step's options and the history. */
function isSameProposal(a: Proposal, b: Proposal): boolean {
  return a.chart === b.chart && isDeepStrictEqual(a.values, b.values);
}

/** A part of a stack may start minutes after it was drafted. */
function restamped(draft: Draft): Draft {
  if (draft.operation === "none") return draft;
  const { info } = draft.record;
  const now = new Date().toISOString();
  const first_deployed = draft.history.isInstalled ? info.first_deployed : now;
  const record = { ...draft.record, info: { ...info, first_deployed, last_deployed: now } };
  return { ...draft, record };
}
