import { type Change, type ClusterEvent, printable } from "../../core/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
import { LABEL_WIDTH, type Row } from "./live-area.js";

export const OUTCOMES: Readonly<Record<Change["action"], string>> = {
  create: "created",
  update: "updated",
  replace: "replaced",
  delete: "deleted",
  unchanged: "unchanged",
  skip: "skipped",
};

const MAX_WAITS = 10;

type Wait = Omit<Row, "indent">;

/** A cluster, a part of a stack, or the root. */
class Branch {
  readonly branches = new Map<string, Branch>();
  /** The oldest come first, since they are the likeliest to be stuck. */
  readonly waits = new Map<string, Wait>();
  /** How often each outcome has come about, here and below. */
  readonly tallies = new Map<string, number>();

  get isWaiting(): boolean {
    return this.waits.size > 0 || [...this.branches.values()].some((one) => one.isWaiting);
  }
}

/** What has been done, and what is awaited, in each cluster and part. */
export class ProgressTree {
  #root = new Branch();

  /** `path` names the event's cluster and part, and `tag` follows the name of its wait. */
  note(path: readonly string[], event: ClusterEvent, tag: string): void {
    const outcome = outcomeOf(event);
    let branch = this.#root;
    for (const name of path) {
      const next = branch.branches.get(name) ?? new Branch();
      branch.branches.set(name, next);
      if (outcome) next.tallies.set(outcome, (next.tallies.get(outcome) ?? 0) + 1);
      branch = next;
    }
    if (event.type !== "waiting" && event.type !== "waited") return;
    // Two calls may wait for one object.
    const key = `${event.source?.call} ${identityOf(event.ref)}`;
    if (event.type === "waited") {
      branch.waits.delete(key);
      return;
    }
    const since = branch.waits.get(key)?.since ?? performance.now();
    const detail = `: ${printable(event.reason)}`;
    branch.waits.set(key, { name: formatRef(event.ref) + tag, detail, since });
  }

  /** The current waits, under their clusters and parts. */
  liveRows(height: number): Row[] {
    const rows = rowsOf(this.#root, undefined, true);
    const room = this.#root.branches.size > 0 ? height : Math.min(height, MAX_WAITS);
    if (rows.length <= room) return rows;
    const hidden = rows.splice(room - 1).filter(({ since }) => since !== undefined).length;
    const detail = `${"…".padStart(LABEL_WIDTH)} and ${hidden} more`;
    return [...rows, { indent: "", name: "", detail }];
  }

  /** Gives every cluster and part with what became of its objects, and forgets them. */
  end(): Row[] {
    const rows = rowsOf(this.#root, undefined, false);
    this.#root = new Branch();
    return rows;
  }
}

function outcomeOf(event: ClusterEvent): string | undefined {
  if (event.type === "change") return OUTCOMES[event.change.action];
  return event.type === "waited" && event.outcome === "failed" ? "failed" : undefined;
}

/** `trunk` is the start of each row, and undefined at the root, where there are no lines. */
function rowsOf(branch: Branch, trunk: string | undefined, isLive: boolean): Row[] {
  const waits = isLive ? [...branch.waits.values()] : [];
  const branches = [...branch.branches].filter(([, one]) => !isLive || one.isWaiting);
  const last = waits.length + branches.length - 1;
  const draw = (index: number, between: string, atEnd: string): string =>
    trunk === undefined ? "" : trunk + (index === last ? atEnd : between);
  return [
    ...waits.map((wait, index) => ({ ...wait, indent: draw(index, "├─ ", "└─ ") })),
    ...branches.flatMap(([name, one], at) => {
      const index = waits.length + at;
      const tallies = [...one.tallies].map(([outcome, amount]) => `${amount} ${outcome}`);
      const detail = tallies.length > 0 ? `: ${tallies.join(", ")}` : "";
      const heading = { indent: draw(index, "├─ ", "└─ "), name, detail };
      return [heading, ...rowsOf(one, draw(index, "│  ", "   "), isLive)];
    }),
  ];
}
