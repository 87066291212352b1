// Waits for all the objects that a label selector matches, which may come and go meanwhile.
import type { Cluster } from "../../cluster.js";
import {
  hasCode,
  ignoring,
  isRecord,
  KIND_REF,
  type KindRef,
  type KubeObject,
  KubewrightError,
  nonEmptyString,
  objectRef,
  type ObjectRef,
  openScope,
  type Parser,
  printable,
  required,
  type Scope,
  shape,
  sleep,
} from "../../core/internal.js";
import { refOf } from "../../manifest/internal.js";
import { isCustom } from "../fields/shape.js";
import { throwIfAny } from "../parallel.js";
import { Stall } from "../stall.js";

/** The objects of one kind, in one namespace, that have some labels. */
export interface Selection extends KindRef {
  /** As kubectl takes it: `app=web,tier!=cache`. */
  readonly labelSelector: string;
  /** As in a reference: the default is the context's. */
  readonly namespace?: string;
}

const selection = shape<Selection>(
  { ...KIND_REF, labelSelector: required(nonEmptyString), namespace: nonEmptyString },
  { hints: { name: "Give either name or labelSelector." } },
);

export const refOrSelection: Parser<ObjectRef | Selection> = (value, name) =>
  (isRecord(value) && "labelSelector" in value ? selection : objectRef)(value, name);

export function isSelection(target: ObjectRef | Selection): target is Selection {
  return "labelSelector" in target;
}

const RELIST_MS = 1000;

interface SelectionWait {
  readonly signal: AbortSignal;
  /** Whether the wait is for the objects to go, so that none is success. */
  readonly isDeletion: boolean;
  readonly each: (ref: ObjectRef, signal: AbortSignal) => Promise<KubeObject | undefined>;
}

/** The wait for one object that matches. */
interface Member {
  readonly scope: Scope;
  readonly settled: Promise<unknown>;
  outcome?: { readonly object: KubeObject | undefined } | { readonly error: unknown };
}

/**
 * Ends when something matches and every match has met the goal. An object that is being deleted, or
 * no longer matches, does not count: a rollout replaces its pods.
 */
export async function waitForSelection(
  cluster: Cluster,
  given: Selection,
  { signal, isDeletion, each }: SelectionWait,
): Promise<KubeObject[]> {
  const { apiVersion, kind, labelSelector } = given;
  const namespace = given.namespace ?? (await cluster.connection(signal)).namespace ?? "default";
  const stall = new Stall(cluster, { apiVersion, kind, name: labelSelector, namespace });
  const members = new Map<string | undefined, Member>();
  const start = (object: KubeObject): Member => {
    const scope = openScope([signal]);
    const member: Member = {
      scope,
      settled: each(refOf(object), scope.signal).then(
        (reached) => (member.outcome = { object: reached }),
        (error: unknown) => (member.outcome = { error }),
      ),
    };
    return member;
  };
  const list = async (): Promise<KubeObject[]> => {
    const listing = cluster.list({ ...given, namespace }, { signal });
    // The CRD may be on its way.
    const found = await (isCustom(given) && !isDeletion
      ? listing.catch(ignoring("UNKNOWN_KIND"))
      : listing);
    return (found ?? []).filter(({ metadata }) => isDeletion || !metadata.deletionTimestamp);
  };
  const allSettled = (): Promise<unknown> =>
    Promise.all([...members.values()].map(({ settled }) => settled));
  const failures = (all: readonly Member[]): unknown[] =>
    all.flatMap(({ outcome }) => (outcome && "error" in outcome ? [outcome.error] : []));

  try {
    while (true) {
      // Only a list that follows an outcome can say whether it still counts.
      const ended = [...members.values()].filter(({ outcome }) => outcome);
      const matches = new Map((await list()).map((object) => [object.metadata.uid, object]));
      for (const [uid, { scope }] of members)
        if (!matches.has(uid) && members.delete(uid)) scope.close();
      for (const [uid, object] of matches) if (!members.has(uid)) members.set(uid, start(object));
      const counted = [...members.values()].filter((member) => ended.includes(member));
      throwIfAny(failures(counted));
      if (matches.size === 0 && !isDeletion) stall.announce("nothing matches");
      else if (counted.length === matches.size) {
        stall.end("done");
        return counted.flatMap(({ outcome }) =>
          outcome && "object" in outcome ? (outcome.object ?? []) : [],
        );
      }
      const pause = openScope([signal]);
      const waits = [sleep(RELIST_MS, pause.signal), ...(members.size > 0 ? [allSettled()] : [])];
      await Promise.race(waits).finally(() => pause.close());
    }
  } catch (error) {
    stall.end("failed");
    if (!signal.aborted || !hasCode(error, "TIMEOUT")) throw error;
    // The objects' own waits say why they are stuck.
    await allSettled();
    throwIfAny(failures([...members.values()]));
    const state = members.size === 0 ? "nothing matches" : "they could not be listed again in time";
    throw new KubewrightError(
      "TIMEOUT",
      `${error.message.replace(/\.$/, "")} waiting for each ${printable(`${kind} in ${namespace} with ${labelSelector}`)}: ${state}. Check the selector, or raise timeoutMs.`,
    );
  } finally {
    for (const { scope } of members.values()) scope.close();
  }
}
