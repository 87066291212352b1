// The stack's record in the cluster. docs/contributing/stored-formats.md describes it.
import { inventoryRef, type Owner, type Run } from "../apply/internal.js";
import {
  boolean,
  hasCode,
  type KubeObject,
  KubewrightError,
  listOf,
  matching,
  namespaceName,
  nonEmptyString,
  type ObjectRef,
  oneOf,
  required,
  shape,
  string,
} from "../core/internal.js";
import { recordRef } from "../helm/internal.js";
import { fieldAt, formatRef, groupKind, refOf } from "../manifest/internal.js";
import { PART_NAME } from "./options.js";
import type { NeedCause } from "./results.js";

/** Names a stack, and says where its record lives. */
export interface StackRef {
  readonly name: string;
  readonly namespace: string;
}

/** One set or release of a stack, with all that it takes to remove it without the program. */
export interface Entry {
  readonly part: string;
  readonly type: "set" | "release" | "cilium";
  readonly name: string;
  readonly namespace: string;
  /** The name of a release's chart, by which a renamed part is recognised. */
  readonly chart?: string;
  readonly fieldManager?: string;
  readonly skipHooks?: boolean;
  readonly needs: readonly StoredNeed[];
  /** CRDs and Namespaces that the part may have, although its own record does not list them. */
  readonly strays?: readonly ObjectRef[];
}

export interface StoredNeed {
  /** The other entry's `keyOf`, which outlasts a change of the part's name. */
  readonly key: string;
  readonly cause: NeedCause;
  /** As in an `Edge`. */
  readonly groups?: readonly string[];
}

const LABEL = "kubewright.dev/stack";
const NAME_PREFIX = "kubewright-stack-";
const FORMAT_VERSION = "1";
const PARTS_KEY = "parts.json";
/** A ConfigMap holds 1 MiB. */
const MAX_STORED_BYTES = 1_000_000;

const storedNeed = shape<StoredNeed>({
  key: required(nonEmptyString),
  cause: required(oneOf(["needs", "network", "webhook", "crd", "namespace", "capability"])),
  groups: listOf(string),
});

const storedDefinition = shape<Omit<ObjectRef, "namespace">>({
  apiVersion: required(nonEmptyString),
  kind: required(oneOf(["Namespace", "CustomResourceDefinition"])),
  name: required(nonEmptyString),
});

const storedEntries = listOf(
  shape<Entry>({
    part: required(matching(PART_NAME, "a part's name")),
    type: required(oneOf(["set", "release", "cilium"])),
    name: required(matching(/^[a-z0-9][-.a-z0-9]*$/, "the name of a set or a release")),
    namespace: required(namespaceName),
    chart: string,
    fieldManager: nonEmptyString,
    skipHooks: boolean,
    needs: required(listOf(storedNeed)),
    strays: listOf(storedDefinition),
  }),
);

type Named = Pick<Entry, "type" | "name" | "namespace">;

export function ownerOfEntry({ type, name, namespace }: Named): Owner {
  return { type: type === "set" ? "set" : "release", name, namespace };
}

/** Equal for two entries, or owners, that stand for one set or release. */
export function keyOf(named: Named): string {
  const { type, namespace, name } = ownerOfEntry(named);
  return `${type}/${namespace}/${name}`;
}

/**
 * Stands for a set's inventory or a release's revisions, which need their namespace as any object
 * does.
 */
export function ownRecordRef(owner: Owner): ObjectRef {
  return owner.type === "set" ? inventoryRef(owner) : recordRef(owner, 1);
}

export function isRecordOf(entry: Entry, object: KubeObject): boolean {
  const { name, namespace, labels = {} } = object.metadata;
  const own = ownRecordRef(ownerOfEntry(entry));
  if (groupKind(object) !== own.kind || namespace !== own.namespace) return false;
  return entry.type === "set"
    ? name === own.name
    : labels.owner === "helm" && labels.name === entry.name;
}

export function formatStack({ name, namespace }: StackRef): string {
  return `stack ${namespace}/${name}`;
}

export function stackRecordRef({ name, namespace }: StackRef): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: NAME_PREFIX + name, namespace };
}

export function encodeStack(stack: StackRef, entries: readonly Entry[]): KubeObject {
  const { apiVersion, kind, name, namespace } = stackRecordRef(stack);
  // One line for each entry, so that a person can read the record.
  const text = `[\n${entries.map((entry) => JSON.stringify(entry)).join(",\n")}\n]\n`;
  if (Buffer.byteLength(text) > MAX_STORED_BYTES) {
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      `The ${formatStack(stack)} has too many parts and needs to record. Split it into several stacks.`,
    );
  }
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, labels: { [LABEL]: "true" } },
    data: { formatVersion: FORMAT_VERSION, [PARTS_KEY]: text },
  };
}

export function decodeStack(record: KubeObject | undefined): readonly Entry[] {
  if (!record) return [];
  const ref = refOf(record);
  const unreadable = (problem: string, cause?: unknown): KubewrightError =>
    new KubewrightError("UNREADABLE_RECORD", `${formatRef(ref)} ${problem}`, { ref, cause });
  const version = fieldAt(record, ["data", "formatVersion"]);
  if (version === undefined)
    throw unreadable("is not the record of a stack. Give the stack another name.");
  if (version !== FORMAT_VERSION) {
    throw unreadable(`has format ${JSON.stringify(version)}. Upgrade kubewright to read it.`);
  }
  try {
    return storedEntries(JSON.parse(fieldAt(record, ["data", PARTS_KEY]) as string), PARTS_KEY);
  } catch (cause) {
    throw unreadable("is damaged. Delete it and apply again, which records the parts anew.", cause);
  }
}

/** The records as they were read. */
export interface Records {
  readonly own: KubeObject | undefined;
  /** Those of the cluster's other stacks, as far as the user may list them. */
  readonly others: readonly KubeObject[];
}

export async function readRecords({ cluster, signal }: Run, stack: StackRef): Promise<Records> {
  const ref = stackRecordRef(stack);
  const list = (namespace?: string): Promise<KubeObject[]> =>
    cluster.list(
      { apiVersion: "v1", kind: "ConfigMap", namespace, labelSelector: LABEL },
      { signal },
    );
  const [own, all] = await Promise.all([
    cluster.get(ref, { signal }),
    list().catch((error: unknown) => {
      if (hasCode(error, "FORBIDDEN")) return list(stack.namespace);
      throw error;
    }),
  ]).catch((error: unknown) => {
    throw explainRecordFailure(error, stack);
  });
  const others = all.filter(
    ({ metadata }) => metadata.name !== ref.name || metadata.namespace !== ref.namespace,
  );
  return { own, others };
}

/**
 * Which other stack has each set and release, by `keyOf`. A record that cannot be read may have any
 * of them, so it stops a call that has something to remove.
 */
export function claimsOf(
  others: readonly KubeObject[],
  { isRemoving }: { isRemoving: boolean },
): Map<string, StackRef> {
  const claims = others.flatMap((record) => {
    const { name, namespace = "" } = record.metadata;
    const stack = { name: name.slice(NAME_PREFIX.length), namespace };
    try {
      return decodeStack(record).map((entry) => [keyOf(entry), stack] as const);
    } catch (error) {
      if (!isRemoving) return [];
      if (!(error instanceof KubewrightError)) throw error;
      throw error.amend({
        message: `Another stack may have a part that this call would remove. ${error.message}`,
      });
    }
  });
  return new Map(claims);
}

/** The entries' sets and releases, but for those that another stack has too. */
export function ownersOf(
  entries: readonly Entry[],
  claims: ReadonlyMap<string, StackRef>,
): Owner[] {
  return entries.filter((entry) => !claims.has(keyOf(entry))).map(ownerOfEntry);
}

export function explainRecordFailure(error: unknown, stack: StackRef): unknown {
  if (!hasCode(error, "NOT_FOUND", "FORBIDDEN")) return error;
  const remedy =
    error.code === "NOT_FOUND"
      ? "Add that Namespace to a part"
      : "It takes get, list, create, patch and delete on ConfigMaps there. Allow that";
  return error.amend({
    message: `Could not keep the record of the ${formatStack(stack)}: ${error.message}\n${remedy}, or give the stack another namespace.`,
  });
}
