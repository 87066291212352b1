import { isRecord, type KubeObject } from "../../core/internal.js";
import { groupOf, listAt, textAt, valueAt } from "../../manifest/internal.js";
import { amountOf } from "../fields/quantity.js";
import { runningContainers } from "../wait/pods.js";

/** By resource, such as `pods` or `requests.cpu`. */
type Amounts = ReadonlyMap<string, number>;

/** A quota's refusal of one object. */
export interface QuotaRefusal {
  readonly name: string;
  readonly requested: Amounts;
  readonly used: Amounts;
  readonly limited: Amounts;
}

const REFUSAL = /exceeded quota: ([^,\s]+), requested: (\S+), used: (\S+), limited: (\S*\w)/;
/** Sums of decimal fractions are not exact. */
const TOLERANCE = 1e-6;

export function parseQuotaRefusal(message: string | undefined): QuotaRefusal | undefined {
  const [, name, requested = "", used = "", limited = ""] = REFUSAL.exec(message ?? "") ?? [];
  if (!name) return undefined;
  const parse = (list: string): Amounts =>
    amountsOf(
      Object.fromEntries(list.split(",").map((pair) => pair.split("=") as [string, string])),
    );
  return { name, requested: parse(requested), used: parse(used), limited: parse(limited) };
}

/** Whether the quota would take this many of the refused object, once those others were gone. */
export function wouldFit(
  refusal: QuotaRefusal,
  quota: KubeObject | undefined,
  { copies, without }: { copies: number; without: readonly KubeObject[] },
): boolean {
  // The quota itself is newer than the refusal, but not every user may read it.
  const used = quota ? amountsOf(valueAt(quota, "status", "used")) : refusal.used;
  const limited = quota ? amountsOf(valueAt(quota, "spec", "hard")) : refusal.limited;
  const counted = without.filter((object) => isInScope(object, quota));
  return [...refusal.requested].every(([resource, amount]) => {
    const freed = sum(counted.map((object) => usageOf(object, resource)));
    const needed = (used.get(resource) ?? 0) - freed + amount * copies;
    return needed <= (limited.get(resource) ?? Infinity) + TOLERANCE;
  });
}

function usageOf(object: KubeObject, resource: string): number {
  const { kind, apiVersion, spec } = object;
  const plural = [`${kind.toLowerCase()}s`, groupOf(apiVersion)].filter(Boolean).join(".");
  if (resource === plural || resource === `count/${plural}`) return 1;
  if (kind !== "Pod") return 0;
  const [, bound = "requests", name = ""] = /^(?:(requests|limits)\.)?(.*)/.exec(resource) ?? [];
  const amountIn = (holder: unknown): number =>
    amountOf(valueAt(holder, "resources", bound, name)) || 0;
  const containers = Math.max(
    sum(runningContainers(spec).map(amountIn)),
    ...listAt(spec, "initContainers").map(amountIn),
  );
  return amountIn(spec) || containers;
}

function isInScope({ spec }: KubeObject, quota: KubeObject | undefined): boolean {
  const terms = [
    ...listAt(quota, "spec", "scopes").map((scopeName) => ({ scopeName, operator: "Exists" })),
    ...listAt(quota, "spec", "scopeSelector", "matchExpressions"),
  ];
  const hasDeadline = valueAt(spec, "activeDeadlineSeconds") !== undefined;
  const isBestEffort = !runningContainers(spec).some(
    (each) => valueAt(each, "resources", "requests") ?? valueAt(each, "resources", "limits"),
  );
  const priority = textAt(spec, "priorityClassName");
  return terms.every((term) => {
    const operator = textAt(term, "operator");
    switch (textAt(term, "scopeName")) {
      case "Terminating":
        return hasDeadline;
      case "NotTerminating":
        return !hasDeadline;
      case "BestEffort":
        return isBestEffort;
      case "NotBestEffort":
        return !isBestEffort;
      case "PriorityClass":
        return operator === "In" || operator === "NotIn"
          ? listAt(term, "values").includes(priority) === (operator === "In")
          : !!priority === (operator === "Exists");
      default:
        return false;
    }
  });
}

function amountsOf(quantities: unknown): Amounts {
  const entries = Object.entries(isRecord(quantities) ? quantities : {});
  return new Map(entries.map(([resource, quantity]) => [resource, amountOf(quantity)]));
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, each) => total + each, 0);
}
