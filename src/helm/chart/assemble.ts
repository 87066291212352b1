import { giveWay, hasCode, isRecord, messageOf } from "../../core/internal.js";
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
import { readArchive } from "./archive.js";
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
  signal: AbortSignal,
  depth = 0,
): Promise<Chart> {
  await giveWay(signal);
  limits.checkDepth(depth);
  const contents = new Map(found.map(({ name, data }) => [name, withoutMark(data)]));
  if (!contents.has("Chart.yaml")) {
    throw invalidChart(where, "is not a chart: it has no Chart.yaml. Add one, or remove it.");
  }
  const documentsOf = (name: string, options?: YamlOptions): unknown[] =>
    limits.admitParsed(
      contents.get(name),
      readYaml(contents.get(name), `${where}/${name}`, { ...options, aliases: limits.aliases }),
    );

  for (const name of ["Chart.yaml", "requirements.yaml"]) limits.admitMetadata(contents.get(name));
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
  const namesakes = new Map<string, number>();
  for (const [name, members] of groupBySubchart(nested)) {
    const place = `${where}/charts/${name}`;
    const archive = name.endsWith(".tgz") ? contents.get(`charts/${name}`) : undefined;
    const inside = archive ? await readArchive(archive, place, limits, signal) : members;
    const origin = { where: place, isFolder: isFolder && !archive };
    const subchart = await assembleChart(inside, origin, limits, signal, depth + 1);
    subcharts.push(subchart);
    const called = subchart.metadata.name;
    namesakes.set(called, (namesakes.get(called) ?? 0) + 1);
    limits.checkNamesakes(called, namesakes.get(called) ?? 0);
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

function readYaml(data: Buffer | undefined, file: string, options: YamlOptions): unknown[] {
  try {
    return data ? parseYaml(textOfFile(data), options) : [];
  } catch (error) {
    if (hasCode(error, "LIMIT_EXCEEDED")) throw error;
    throw error instanceof YamlError
      ? invalidChart(file, `is not valid YAML: ${error.message}.`, error.line)
      : invalidChart(file, `cannot be read. ${messageOf(error)}`);
  }
}

function withoutMark(data: Buffer): Buffer {
  const isMarked = data[0] === BYTE_ORDER_MARK[0] && data.indexOf(BYTE_ORDER_MARK) === 0;
  return isMarked ? data.subarray(BYTE_ORDER_MARK.length) : data;
}

type Table = Record<string, unknown>;

/** The documents of one values file as one map, made of their parts. Undefined if one is not a map. */
export function mergeDocuments(documents: readonly unknown[]): Table | undefined {
  const tables = documents.filter((document) => document !== null);
  return tables.every(isRecord) ? tables.reduce(mergeInto, {}) : undefined;
}

/** In place, since a copy for each document would take minutes on a file with very many. */
function mergeInto(merged: Table, upper: Table): Table {
  for (const [key, value] of Object.entries(upper)) {
    const beneath = fieldAt(merged, [key]);
    setField(merged, key, isRecord(beneath) && isRecord(value) ? mergeInto(beneath, value) : value);
  }
  return merged;
}
