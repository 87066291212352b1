// What pods have said, or have not, as text of a bounded size.
import { clip, count, printable } from "../../../core/internal.js";

/** Pods that did not say how they are. They count neither as healthy nor as broken. */
export interface UncheckedPods {
  /** What is not known, such as `the agents' health`. */
  readonly subject: string;
  /**
   * `forbidden`: a right is missing. `unavailable`: no command can be run there. `skipped`:
   * `askAgents` is off. `unanswered`: a connection broke or time ran out, so ask again.
   */
  readonly cause: "forbidden" | "unavailable" | "skipped" | "unanswered";
  /** The cause in words, for the first of the pods. */
  readonly reason: string;
  /** Their names. Empty if there are none, or if they may not be listed. */
  readonly pods: readonly string[];
}

export interface Remark {
  readonly isError: boolean;
  /** As the pod wrote it. */
  readonly text: string;
}

export interface Finding extends Remark {
  readonly pod: string;
}

export interface Findings {
  readonly errors: readonly string[];
  readonly warnings: readonly string[];
}

const LONGEST_TEXT = 400;
const MOST_LINES = 50;
const MOST_NAMED = 3;

/** One line for each distinct finding, however many pods share it. */
export function summarize(findings: readonly Finding[], mask: (text: string) => string): Findings {
  const linesOf = (isError: boolean): string[] => {
    const podsByText = new Map<string, Set<string>>();
    for (const { pod, text } of findings.filter((each) => each.isError === isError)) {
      podsByText.set(text, (podsByText.get(text) ?? new Set<string>()).add(pod));
    }
    const lines = [...podsByText].slice(0, MOST_LINES).map(([text, pods]) => {
      const oneLine = mask(text).replace(/\s+/g, " ").trim();
      return `${namePods([...pods])}: ${clip(printable(oneLine), LONGEST_TEXT)}`;
    });
    const more = podsByText.size - lines.length;
    return more > 0 ? [...lines, `and ${more} more`] : lines;
  };
  return { errors: linesOf(true), warnings: linesOf(false) };
}

function namePods(pods: readonly string[]): string {
  const more = pods.length > MOST_NAMED ? ` and ${pods.length - MOST_NAMED} more` : "";
  return `${pods.length === 1 ? "Pod" : "Pods"} ${pods.slice(0, MOST_NAMED).join(", ")}${more}`;
}

export function formatUnchecked({ subject, reason, pods }: UncheckedPods): string {
  return `${subject}${pods.length > 0 ? `, in ${count(pods.length, "pod")}` : ""}: ${reason}`;
}

/** What a second try may clear up. Until then nothing counts as ready. */
export function unanswered(unchecked: readonly UncheckedPods[]): string[] {
  return unchecked
    .filter(({ cause }) => cause === "unanswered")
    .map((each) => `no word on ${formatUnchecked(each)}`);
}
