import { promisify } from "node:util";
import { getHeapStatistics } from "node:v8";
import { gunzip, gzip } from "node:zlib";
import { formatOwner, type Member, type Owner } from "../../../apply/internal.js";
import {
  giveWay,
  isRecord,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
} from "../../../core/internal.js";
import {
  countCharacters,
  countJsonValues,
  fieldAt,
  formatRef,
  MIB,
  parseJson,
  refOf,
} from "../../../manifest/internal.js";
import { HELM_LABELS } from "../options.js";
import type { ReleaseStatus } from "../results.js";
import { revealUnserved } from "./manifest.js";
import { Packer, type Serialised } from "./packer.js";

export interface HookRecord {
  readonly name: string;
  readonly kind: string;
  readonly path: string;
  readonly manifest: string;
  readonly events?: readonly string[];
  readonly weight?: number;
  readonly delete_policies?: readonly string[];
  readonly output_log_policies?: readonly string[];
  readonly last_run?: {
    readonly started_at?: string;
    readonly completed_at?: string;
    readonly phase: string;
  };
}

interface RecordInfo {
  readonly status: ReleaseStatus;
  readonly description?: string;
  readonly first_deployed?: string;
  readonly last_deployed?: string;
  readonly deleted?: string;
  readonly notes?: string;
}

/** One revision in Helm's own format. Fields that we do not know survive a rewrite. */
export interface ReleaseRecord {
  readonly name: string;
  readonly namespace: string;
  readonly version: number;
  readonly info: RecordInfo;
  readonly chart: unknown;
  readonly config?: Readonly<Record<string, unknown>>;
  readonly manifest?: string;
  readonly hooks?: readonly HookRecord[];
  readonly apply_method?: string;
  readonly kubewright?: Ledger;
}

export type Labels = Readonly<Record<string, string>>;

/** A patch of a revision's Secret. */
export type Rewrite = {
  readonly metadata: { readonly labels: Labels };
  /** A quarter less to send than `data`, which is encoded once more. */
  readonly stringData: { readonly release: string };
};

/** For the times of the hooks and the reason for a failure. */
const ROOM_TO_GROW = 4096;
/** Within a Secret's limit. */
const LARGEST_NEW_RECORD = MIB - ROOM_TO_GROW;

/** The most that a record may unpack to. */
interface Capacity {
  /** Its text and the data parsed from it can each take twice this. */
  readonly bytes: number;
  /** A value can be three bytes of text and twenty times that in memory. */
  readonly values: number;
}

/** What a heap of 512 MiB can read. No larger record is written. */
const USUAL: Capacity = { bytes: 64 * MIB, values: 1_000_000 };
/** Helm writes larger ones, and a heap of four times that reads them. */
const LARGEST: Capacity = { bytes: 4 * USUAL.bytes, values: 4 * USUAL.values };
const LARGE_HEAP_MIB = 2048;

const SHRINK =
  "It holds the chart, the values and the rendered objects. List files that the chart does not " +
  "need in .helmignore, split the chart, or apply what renderChart gives as a set.";
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b, 0x08]);

export function recordRef({ name, namespace }: Owner, revision: number): ObjectRef {
  const secretName = `sh.helm.release.v1.${name}.v${revision}`;
  return { apiVersion: "v1", kind: "Secret", name: secretName, namespace };
}

export function givenLabels({ metadata }: KubeObject): Labels {
  const labels = Object.entries(metadata.labels ?? {});
  return Object.fromEntries(labels.filter(([key]) => !HELM_LABELS.includes(key)));
}

/** The Secret of a new revision. Throws `LIMIT_EXCEEDED` if the server would refuse its size. */
export async function encodeRecord(
  record: ReleaseRecord,
  given: Labels,
  packer: Packer = new Packer(),
): Promise<KubeObject> {
  const { name, namespace, version, info } = record;
  const owner: Owner = { type: "release", name, namespace };
  await giveWay();
  const refusal = (excess: string): KubewrightError => {
    const message = `The record of the ${formatOwner(owner)} ${excess}, which is the limit. ${SHRINK}`;
    return new KubewrightError("LIMIT_EXCEEDED", message);
  };
  // The text of a record far past the limit might not fit the heap.
  if (countCharacters(record) > USUAL.bytes) throw refusal(tooLarge(USUAL));
  const serialised = packer.serialise(record);
  const excess = excessOf(serialised.json, USUAL, ROOM_TO_GROW);
  if (excess) throw refusal(excess);
  const packed = await pack(serialised);
  if (packed.length > LARGEST_NEW_RECORD) {
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      `The record of the ${formatOwner(owner)} would take ${Math.ceil(packed.length / 1024)} KiB ` +
        `compressed, and the limit is ${LARGEST_NEW_RECORD / 1024}. ${SHRINK}`,
    );
  }
  const own = { name, owner: "helm", status: info.status, version: String(version) };
  const { apiVersion, kind, ...place } = recordRef(owner, version);
  return {
    apiVersion,
    kind,
    metadata: { ...place, labels: { ...given, ...own, createdAt: unixTime() } },
    type: "helm.sh/release.v1",
    stringData: { release: packed },
  };
}

/** Helm needs the label and the JSON to agree. */
export async function encodeRewrite(
  record: ReleaseRecord,
  packer: Packer = new Packer(),
): Promise<Rewrite> {
  return {
    metadata: { labels: { status: record.info.status, modifiedAt: unixTime() } },
    stringData: { release: await pack(packer.serialise(record)) },
  };
}

export function withInfo(record: ReleaseRecord, info: RecordInfo): ReleaseRecord {
  return { ...record, info: { ...record.info, ...info } };
}

export async function decodeRecord(secret: KubeObject): Promise<ReleaseRecord> {
  const record = await decodeAsStored(secret);
  return record.manifest ? { ...record, manifest: revealUnserved(record.manifest) } : record;
}

/** What a failed revision hides from helm stays hidden, so this one can be written back. */
export async function decodeAsStored(secret: KubeObject): Promise<ReleaseRecord> {
  const capacity = getHeapStatistics().heap_size_limit >= LARGE_HEAP_MIB * MIB ? LARGEST : USUAL;
  let record: unknown;
  let excess: string | undefined;
  try {
    const packed = Buffer.from(atob(String(fieldAt(secret, ["data", "release"]))), "base64");
    const json = packed.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC)
      ? await promisify(gunzip)(packed, { maxOutputLength: capacity.bytes, chunkSize: MIB })
      : packed;
    await giveWay();
    excess = excessOf(json, capacity);
    if (!excess) record = parseJson(json.toString());
  } catch (error) {
    const isTooLarge = fieldAt(error, ["code"]) === "ERR_BUFFER_TOO_LARGE";
    if (!isTooLarge) throw unreadable(secret, "its content cannot be unpacked");
    excess = tooLarge(capacity);
  }
  if (excess && capacity === USUAL) {
    const ref = refOf(secret);
    const message =
      `${formatRef(ref)} ${excess}, which is the limit on this heap. ` +
      `Run Node with --max-old-space-size=${LARGE_HEAP_MIB} or more.`;
    throw new KubewrightError("UNREADABLE_RECORD", message, { ref });
  }
  if (excess) throw unreadable(secret, `its content ${excess}, which is the limit`);
  if (Number(fieldAt(record, ["kubewright", "format"])) > LEDGER_FORMAT) {
    const ref = refOf(secret);
    const message = `${formatRef(ref)} was written by a newer kubewright. Upgrade this one.`;
    throw new KubewrightError("UNREADABLE_RECORD", message, { ref });
  }
  if (!isReleaseRecord(record)) throw unreadable(secret, "its content is not a release");
  return record;
}

/** Which limit a record's JSON would pass, if it grew by `room` bytes or values. */
function excessOf(json: Buffer, capacity: Capacity, room = 0): string | undefined {
  if (json.length + room > capacity.bytes) return tooLarge(capacity);
  const most = capacity.values - room;
  // Each value takes two bytes or more, so a usual record need not be counted.
  const hasTooMany = json.length > 2 * most && countJsonValues(json) > most;
  return hasTooMany ? `holds over ${capacity.values} values` : undefined;
}

function tooLarge({ bytes }: Capacity): string {
  return `unpacks to over ${bytes / MIB} MiB`;
}

export function unreadable(secret: KubeObject, problem: string): KubewrightError {
  const ref = refOf(secret);
  return new KubewrightError(
    "UNREADABLE_RECORD",
    `${formatRef(ref)} should record a Helm release, but ${problem}. Restore it from a backup, ` +
      "or delete it and let the release forget that revision's objects.",
    { ref },
  );
}

function isReleaseRecord(record: unknown): record is ReleaseRecord {
  if (!isRecord(record) || !isRecord(record.info)) return false;
  const hooks = record.hooks ?? [];
  return (
    Number.isInteger(record.version) &&
    isRecord(fieldAt(record, ["chart", "metadata"])) &&
    typeof (record.manifest ?? "") === "string" &&
    (record.kubewright === undefined || isLedger(record.kubewright)) &&
    Array.isArray(hooks) &&
    hooks.every((hook) => typeof fieldAt(hook, ["manifest"]) === "string")
  );
}

/** As Helm does: JSON, gzip, base64. Near the limit, it compresses as hard as it can. */
async function pack(serialised: Serialised): Promise<string> {
  const packed = (await serialised.gzip()).toString("base64");
  if (packed.length <= LARGEST_NEW_RECORD) return packed;
  return (await promisify(gzip)(serialised.json, { level: 9, chunkSize: MIB })).toString("base64");
}

function unixTime(): string {
  return String(Math.floor(Date.now() / 1000));
}

const LEDGER_FORMAT = 1;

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
  /** The subcharts' digest, since the record does not hold them. Present if the chart has any. */
  readonly subcharts?: string;
}

/** Whether the caller of `Helm.install` stated all the values, or some were kept from another tool. */
export type ValuesOrigin = "stated" | "kept";

/** What the chart was told when it generated its values. */
export interface Generation {
  readonly revision: number;
  readonly isUpgrade: boolean;
  /** Of a rendering with fixed stand-ins for those values. It changes if any other input does. */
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

function isLedger(value: unknown): value is Ledger {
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
