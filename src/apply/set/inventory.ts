import { randomUUID } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { ignoring, type KubeObject, KubewrightError, type ObjectRef } from "../../core/internal.js";
import { fieldAt, formatRef, groupOf, identityOf, refOf } from "../../manifest/internal.js";
import { type Member, memberIdentity, toMember } from "../delete/judge.js";
import type { SetRef } from "../options.js";
import { formatOwner, type Owner, ownerInContext } from "../ownership.js";
import { isTerminating, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";

/** A set, as its inventory records it. */
export interface Inventory {
  /** The value of the `set` option. */
  readonly name: string;
  /** Where the inventory lives. */
  readonly namespace: string;
  /** Every object of the set that may exist, sorted by group, kind, namespace and name. */
  readonly members: readonly Member[];
}

export const INVENTORY_LABEL = "kubewright.dev/inventory";
const NAME_PREFIX = "kubewright-set-";
const FORMAT_VERSION = "1";
const LEAVING = "leaving";
const MEMBERS_KEY = "members.json.gz";
/** A ConfigMap holds 1 MiB. The margin is for the real UIDs, and for members marked as leaving. */
const MAX_STORED_BYTES = 1_030_000;
const MAX_UNPACKED_BYTES = 64 * 1024 * 1024;

type Row = [
  group: string,
  kind: string,
  namespace: string,
  name: string,
  uid: string,
  state?: string,
];

export function inventoryRef({ name, namespace }: Owner): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: NAME_PREFIX + name, namespace };
}

export function encodeInventory(set: Owner, members: readonly Member[]): KubeObject {
  const { apiVersion, kind, name, namespace } = inventoryRef(set);
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, labels: { [INVENTORY_LABEL]: "true" } },
    data: { formatVersion: FORMAT_VERSION },
    binaryData: { [MEMBERS_KEY]: pack(members).toString("base64") },
  };
}

function pack(members: readonly Member[]): Buffer {
  const rows = members.map(({ group, kind, namespace = "", name, uid = "", leaving }) => {
    const row: Row = [group, kind, namespace, name, uid];
    return JSON.stringify(leaving ? [...row, LEAVING] : row);
  });
  // Sorted rows share long prefixes, which is most of what there is to compress.
  return gzipSync(`[${rows.sort().join(",\n")}]`);
}

/** Refuses members that could not be recorded once each of them has its UID. */
export function checkFits(set: Owner, members: readonly Member[]): void {
  const size = pack(members.map((member) => ({ uid: randomUUID(), ...member }))).length;
  if (size <= MAX_STORED_BYTES) return;
  throw new KubewrightError(
    "LIMIT_EXCEEDED",
    `The ${formatOwner(set)} is too large to record: its ${members.length} old and new members ` +
      `take ${size} bytes, and ${MAX_STORED_BYTES} fit. Split it into several sets.`,
  );
}

export function decodeInventory(record: KubeObject): Inventory {
  const ref = refOf(record);
  const unreadable = (problem: string, cause?: unknown): KubewrightError =>
    new KubewrightError("UNREADABLE_RECORD", `${formatRef(ref)} ${problem}`, { ref, cause });
  const version = fieldAt(record, ["data", "formatVersion"]);
  if (version === undefined) {
    throw unreadable("is not the inventory of a set. Give the set another name.");
  }
  if (version !== FORMAT_VERSION) {
    throw unreadable(`has format ${JSON.stringify(version)}. Upgrade kubewright to read it.`);
  }
  try {
    const members = unpack(fieldAt(record, ["binaryData", MEMBERS_KEY]) as string);
    return { name: ref.name.slice(NAME_PREFIX.length), namespace: ref.namespace ?? "", members };
  } catch (cause) {
    throw unreadable("is damaged. Delete it and apply again, which records the input anew.", cause);
  }
}

function unpack(base64: string): Member[] {
  const json = gunzipSync(Buffer.from(base64, "base64"), { maxOutputLength: MAX_UNPACKED_BYTES });
  return (JSON.parse(json.toString()) as unknown[]).map((row) => {
    if (!isRow(row)) throw new TypeError("A member is not five or six strings.");
    const [group, kind, namespace, name, uid, state] = row;
    const member = { group, kind, ...(namespace && { namespace }), name, ...(uid && { uid }) };
    return state === LEAVING ? { ...member, leaving: true } : member;
  });
}

function isRow(row: unknown): row is Row {
  if (!Array.isArray(row)) return false;
  return [5, 6].includes(row.length) && row.every((cell) => typeof cell === "string");
}

/** A run's working copy of a set's inventory. */
export class WorkingInventory {
  readonly #set: Owner;
  readonly #members = new Map<string, Member>();
  /** The members that were recorded for the input before it was written. */
  #expected: readonly Member[] = [];

  constructor(set: Owner, record: KubeObject | undefined) {
    this.#set = set;
    if (record) for (const member of decodeInventory(record).members) this.put(member);
  }

  get members(): Member[] {
    return [...this.#members.values()];
  }

  /** The members that the input does not hold. */
  get dropped(): Member[] {
    const expected = new Set(this.#expected);
    return this.members.filter((member) => !expected.has(member));
  }

  put(member: Member): void {
    this.#members.set(memberIdentity(member), member);
  }

  forget(member: Member): void {
    this.#members.delete(memberIdentity(member));
  }

  isLeaving(ref: ObjectRef): boolean {
    return this.#members.get(identityOf(ref))?.leaving === true;
  }

  /** Adds the input to the old members, unless that is more than an inventory holds. */
  expect(targets: readonly Target[], options: { namespace: string; replace: boolean }): void {
    this.#expected = targets.map(({ ref, scopeKnown, live }) => {
      // A kind of unknown scope is recorded with a namespace, which is ignored if it has none.
      const namespace = scopeKnown ? ref.namespace : (ref.namespace ?? options.namespace);
      // If the run is killed after recreating the object, the old UID would mark it as foreign.
      const mayBeRemade = options.replace || isTerminating(live) || this.isLeaving(ref);
      return toMember({ ...ref, namespace }, mayBeRemade ? undefined : live?.metadata.uid);
    });
    for (const member of this.#expected) this.put(member);
    checkFits(this.#set, this.members);
  }

  /** Replaces what was expected of the input with what it turned out to be. */
  confirm(written: readonly Member[]): void {
    for (const member of this.#expected) this.forget(member);
    for (const member of written) this.put(member);
  }

  toRecord(): KubeObject {
    return encodeInventory(this.#set, this.members);
  }
}

/** The set that a call means. `input` is what the call applies, if it applies anything. */
export async function findSet(
  run: Run,
  { set: name, namespace, setNamespace = namespace }: SetRef,
  input?: readonly KubeObject[],
): Promise<Owner> {
  const setIn = (place: string): Owner => ({ type: "set", name, namespace: place });
  if (setNamespace !== undefined) return setIn(setNamespace);
  const read = (place: string): Promise<KubeObject | undefined> =>
    run.cluster.get(inventoryRef(setIn(place)), { signal: run.signal });
  return ownerInContext(run, setIn("default"), {
    option: "setNamespace",
    // Ignores FORBIDDEN, since the later read of the inventory reports it with a remedy.
    existsIn: (place) => read(place).catch(ignoring("FORBIDDEN")).then(Boolean),
    async isLeftInDefault(context) {
      const record = await read("default");
      return !!record && mayComeFromContext(decodeInventory(record).members, context, input);
    },
  });
}

/**
 * An inventory that does not follow the context may hold the same input as another context placed
 * it. To go on would prune that context's objects.
 */
export function refuseOtherContext(
  set: Owner,
  members: readonly Member[],
  targets: readonly Target[],
  context: string,
): void {
  if (set.namespace === context && context !== "default") return;
  const placed = targets.filter(
    ({ manifest, ref }) => ref.namespace && !manifest.metadata.namespace,
  );
  const recorded = new Set(members.map(memberIdentity));
  if (placed.some(({ ref }) => recorded.has(identityOf(ref)))) return;
  const wanted = new Set(targets.map(({ ref }) => identityOf(ref)));
  const refs = new Map(placed.map(({ ref }) => [identityOf(ref), ref]));
  for (const member of members) {
    const ref = refs.get(memberIdentity({ ...member, namespace: context }));
    if (!ref || !member.namespace || wanted.has(memberIdentity(member))) continue;
    throw new KubewrightError(
      "INVALID_OPTION",
      `The ${formatOwner(set)} has ${formatRef({ ...ref, namespace: member.namespace })}, but this ` +
        `context would put it in ${context}, and a prune would delete the one that exists. Pass ` +
        `namespace: "${member.namespace}" to leave the objects there or namespace: "${context}" to ` +
        `move them, each with setNamespace: "${set.namespace}". For a second copy, name another set.`,
      { ref },
    );
  }
}

/** Whether a call from a context with this namespace may have recorded these members. */
function mayComeFromContext(
  members: readonly Member[],
  context: string,
  input: readonly KubeObject[] | undefined,
): boolean {
  const used = new Set(members.flatMap(({ namespace }) => namespace ?? []));
  if (used.size === 0 || used.has(context)) return true;
  // With no input to compare, only a set that lives wholly in `default` is plainly another's.
  if (!input) return used.size > 1 || !used.has("default");
  const unscoped = new Set(
    members.flatMap(({ group, kind, namespace, name }) =>
      namespace ? [] : [group, kind, name].join("/"),
    ),
  );
  return input.some(({ apiVersion, kind, metadata: { name, namespace } }) =>
    namespace ? used.has(namespace) : unscoped.has([groupOf(apiVersion), kind, name].join("/")),
  );
}
