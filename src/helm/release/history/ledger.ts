import type { Member } from "../../../apply/internal.js";
import { isRecord } from "../../../core/internal.js";

export const LEDGER_FORMAT = 1;

/**
 * What a later call needs to know of a revision, and Helm's record has no field for. Helm ignores
 * it, and drops it when it supersedes the revision.
 */
export interface Ledger {
  readonly format: typeof LEDGER_FORMAT;
  /** Objects of earlier revisions that are yet to be pruned, so that those records can be trimmed. */
  readonly strays?: readonly Member[];
  /** Objects that attempts have taken from others since the last success. */
  readonly adopted?: readonly Adoption[];
  readonly rollback?: Rollback;
  /** Present if the revision has values. */
  readonly values?: ValuesOrigin;
  /** Present if the chart generates something. */
  readonly generation?: Generation;
  /** Their digest, since the record does not hold them. Present if the chart has any. */
  readonly subcharts?: string;
}

/** Whether the caller of `Helm.install` stated all the values, or some were kept from another tool. */
export type ValuesOrigin = "stated" | "kept";

/** What the chart was told when it generated its values. */
export interface Generation {
  readonly revision: number;
  readonly isUpgrade: boolean;
  /** Of its rendering with stand-ins, which stands for all else that it read. */
  readonly digest: string;
}

export interface Adoption {
  readonly uid: string;
  /** The merge patch of its metadata that gives the object back. */
  readonly marks: Readonly<Record<"labels" | "annotations", Record<string, string | null>>>;
}

export interface Rollback {
  readonly to: number;
  /** Whether the caller named that revision. */
  readonly named: boolean;
}

/** Undefined if there is nothing to note. */
export function ledgerOf({
  strays = [],
  adopted = [],
  rollback,
  values,
  generation,
  subcharts,
}: Omit<Ledger, "format">): Ledger | undefined {
  const notes = {
    ...(strays.length > 0 && { strays }),
    ...(adopted.length > 0 && { adopted }),
    ...(rollback && { rollback }),
    ...(values && { values }),
    ...(generation && { generation }),
    ...(subcharts && { subcharts }),
  };
  return Object.keys(notes).length > 0 ? { format: LEDGER_FORMAT, ...notes } : undefined;
}

export function isLedger(value: unknown): value is Ledger {
  if (!isRecord(value) || value.format !== LEDGER_FORMAT) return false;
  const { strays = [], adopted = [], rollback, values, generation, subcharts } = value;
  const allHave = (list: unknown, ...keys: string[]): boolean =>
    Array.isArray(list) &&
    list.every((item) => isRecord(item) && keys.every((key) => typeof item[key] === "string"));
  return (
    allHave(strays, "group", "kind", "name") &&
    allHave(adopted, "uid") &&
    (rollback === undefined || (isRecord(rollback) && Number.isInteger(rollback.to))) &&
    (values === undefined || values === "stated" || values === "kept") &&
    (generation === undefined || isGeneration(generation)) &&
    (subcharts === undefined || typeof subcharts === "string")
  );
}

function isGeneration(value: unknown): boolean {
  return (
    isRecord(value) &&
    Number.isInteger(value.revision) &&
    typeof value.isUpgrade === "boolean" &&
    typeof value.digest === "string"
  );
}
