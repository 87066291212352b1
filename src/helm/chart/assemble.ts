import { posix } from "node:path";
import { gunzipSync } from "node:zlib";
import type { ReadEntry } from "tar";
import { asRecord, isRecord, messageOf, printable } from "../../core/internal.js";
import {
  ENCRYPTED,
  fieldAt,
  hasSopsMetadata,
  parseYaml,
  setField,
  textOfFile,
  YamlError,
  type YamlOptions,
} from "../../manifest/internal.js";
import { type Chart, type ChartFile, invalidChart } from "./chart.js";
import type { ChartLimits } from "./limits.js";
import { checkMetadata, readMetadata } from "./metadata.js";

const BYTE_ORDER_MARK = Buffer.from("\ufeff");
const OWN_FILES = ["Chart.yaml", "Chart.lock", "values.yaml", "values.schema.json"];
/** Where charts of apiVersion v1 list their dependencies. */
const REQUIREMENTS_FILES = ["requirements.yaml", "requirements.lock"];

/** Sorts the files of a folder or an archive into a chart and its subcharts. */
export async function assembleChart(
  found: readonly ChartFile[],
  { where, isFolder }: { where: string; isFolder: boolean },
  limits: ChartLimits,
  depth = 0,
): Promise<Chart> {
  limits.checkDepth(depth);
  const contents = new Map(found.map(({ name, data }) => [name, withoutMark(data)]));
  if (!contents.has("Chart.yaml")) {
    throw invalidChart(where, "is not a chart: it has no Chart.yaml. Add one, or remove it.");
  }
  const documentsOf = (name: string, options?: YamlOptions): unknown[] =>
    readYaml(contents.get(name), `${where}/${name}`, options);

  const [description] = documentsOf("Chart.yaml", { numbersAsText: true });
  const [requirements] = documentsOf("requirements.yaml", { numbersAsText: true });
  const metadata = readMetadata(
    isRecord(description) && isRecord(requirements)
      ? { ...description, ...requirements }
      : description,
    `${where}/Chart.yaml`,
  );
  checkMetadata(metadata, `${where}/Chart.yaml`);
  const defaults = documentsOf("values.yaml", { endLastLine: true });
  // A lone ciphertext may be an example, in a chart for an operator that decrypts.
  if (defaults.some(hasSopsMetadata)) throw invalidChart(`${where}/values.yaml`, `${ENCRYPTED}.`);
  const values = mergeDocuments(defaults);
  if (!values) throw invalidChart(`${where}/values.yaml`, "must hold a map of keys to values.");

  const reserved = metadata.apiVersion === "v1" ? OWN_FILES : [...OWN_FILES, ...REQUIREMENTS_FILES];
  const templates: ChartFile[] = [];
  const files: ChartFile[] = [];
  const nested: ChartFile[] = [];
  for (const [name, data] of contents) {
    if (name.startsWith("templates/")) templates.push({ name, data });
    else if (name.startsWith("charts/") && !name.endsWith(".prov")) nested.push({ name, data });
    else if (!reserved.includes(name)) files.push({ name, data });
  }

  const subcharts: Chart[] = [];
  for (const [name, members] of groupBySubchart(nested)) {
    const place = `${where}/charts/${name}`;
    const archive = name.endsWith(".tgz") ? contents.get(`charts/${name}`) : undefined;
    const inside = archive ? await readArchive(archive, place, limits) : members;
    const origin = { where: place, isFolder: isFolder && !archive };
    subcharts.push(await assembleChart(inside, origin, limits, depth + 1));
  }

  const lock = [...documentsOf("Chart.lock"), ...documentsOf("requirements.lock")].find(isRecord);
  const schema = contents.get("values.schema.json");
  return {
    metadata,
    values,
    lock,
    schema,
    templates,
    files,
    subcharts,
    ...(isFolder && { folder: where }),
  };
}

/** Each entry of `charts/`, in order, with its files. Those that start with `_` or `.` are unused. */
function groupBySubchart(files: readonly ChartFile[]): [string, ChartFile[]][] {
  const groups = new Map<string, ChartFile[]>();
  for (const { name, data } of files) {
    const [, entry = "", ...inner] = name.split("/");
    if (/^[_.]/.test(entry)) continue;
    const members = groups.get(entry) ?? [];
    members.push({ name: inner.join("/"), data });
    groups.set(entry, members);
  }
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1));
}

function readYaml(data: Buffer | undefined, file: string, options?: YamlOptions): unknown[] {
  try {
    return data ? parseYaml(textOfFile(data), options) : [];
  } catch (error) {
    throw error instanceof YamlError
      ? invalidChart(file, `is not valid YAML: ${error.message}.`, error.line)
      : invalidChart(file, `cannot be read. ${messageOf(error)}`);
  }
}

function withoutMark(data: Buffer): Buffer {
  return startsWith(data, BYTE_ORDER_MARK) ? data.subarray(BYTE_ORDER_MARK.length) : data;
}

type Table = Record<string, unknown>;

/** The documents of one values file as one map. Undefined if one of them is not a map. */
export function mergeDocuments(documents: readonly unknown[]): Table | undefined {
  const tables = documents.filter((document) => document !== null);
  return tables.every(isRecord) ? tables.reduce(mergeInto, {}) : undefined;
}

/** In place, since a copy for each document would take minutes on a file with very many. */
function mergeInto(merged: Table, upper: Table): Table {
  for (const [key, value] of Object.entries(upper)) {
    const beneath = fieldAt(merged, [key]);
    const own = isRecord(value) ? mergeInto(asRecord(beneath), value) : value;
    setField(merged, key, own);
  }
  return merged;
}

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
const ZSTD_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);

/** The files of a packaged chart, named from inside its one folder. Nothing touches the disk. */
export async function readArchive(
  archive: Buffer,
  where: string,
  limits: ChartLimits,
): Promise<ChartFile[]> {
  const tarball = unzip(archive, where, limits);
  const files: ChartFile[] = [];
  await forEachEntry(tarball, where, (entry, data) => {
    limits.admit(entry.path, entry.size);
    if (entry.type === "Directory") return;
    const refuse = (problem: string): Error =>
      invalidChart(where, `holds ${printable(entry.path)}, ${problem}. Pack it with helm package.`);
    if (!/^(Old|Contiguous)?File$/.test(entry.type)) throw refuse("a link or a device");
    const [, ...inner] = entry.path.split(/[/\\]/);
    const name = posix.normalize(inner.join("/"));
    // The tar program of macOS adds one of these beside the folder.
    if (name === "." && entry.path.startsWith("._")) return;
    if (/^(\.\.?(\/|$)|\/|[a-z]:\/)/i.test(name) || /^(\.\.)?[/\\]/.test(entry.path)) {
      throw refuse("which is outside the chart's folder");
    }
    files.push({ name, data });
  });
  return files;
}

function unzip(archive: Buffer, where: string, limits: ChartLimits): Buffer {
  if (!startsWith(archive, GZIP_MAGIC)) {
    throw invalidChart(where, "is not a gzipped chart archive. Use a chart's folder or its .tgz.");
  }
  let tarball: Buffer;
  try {
    tarball = gunzipSync(archive, { maxOutputLength: limits.bytes + 1, chunkSize: 2 ** 18 });
  } catch (error) {
    throw error instanceof RangeError ? limits.tooLarge() : damaged(where, error);
  }
  limits.spendBytes(tarball.length);
  // The tar parser would unpack a second layer by itself, past the limits.
  if (startsWith(tarball, GZIP_MAGIC) || startsWith(tarball, ZSTD_MAGIC)) {
    throw damaged(where, "it is compressed twice");
  }
  return tarball;
}

/** The parser has the whole archive at once, so it calls back before `end` returns. */
async function forEachEntry(
  tarball: Buffer,
  where: string,
  visit: (entry: ReadEntry, data: Buffer) => void,
): Promise<void> {
  const { Parser } = await import("tar/parse");
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  parser.on("error", (error: unknown) => {
    throw damaged(where, error);
  });
  parser.on("entry", (entry: ReadEntry) => {
    const chunks: Buffer[] = [];
    entry.on("end", () => visit(entry, Buffer.concat(chunks)));
    entry.on("data", (chunk) => chunks.push(chunk));
  });
  parser.end(tarball);
}

function damaged(where: string, reason: unknown): Error {
  return invalidChart(where, `is damaged (${printable(messageOf(reason))}). Get or pack it again.`);
}

function startsWith(data: Buffer, magic: Buffer): boolean {
  return data.subarray(0, magic.length).equals(magic);
}
