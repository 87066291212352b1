import { posix } from "node:path";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { giveWay, isSliceOver, messageOf, printable } from "../../core/internal.js";
import { type ChartFile, invalidChart } from "./chart.js";
import type { ChartLimits } from "./limits.js";
import { readTar, type TarEntry, TarError } from "./tar.js";

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
const SMALLEST_CHUNK = 2 ** 16;
/** Above that of real charts. It keeps a small file from claiming much memory. */
const USUAL_RATIO = 32;

/** The files of a packaged chart, named from inside its one folder. Nothing touches the disk. */
export async function readArchive(
  archive: Buffer,
  where: string,
  limits: ChartLimits,
  signal: AbortSignal,
): Promise<ChartFile[]> {
  const tarball = await unzip(archive, where, limits);
  const files: ChartFile[] = [];
  try {
    for (const entry of readTar(tarball)) {
      if (isSliceOver()) await giveWay(signal);
      limits.admit(entry.path, entry.data.length);
      const name = nameInChart(entry, where);
      if (name !== undefined) files.push({ name, data: entry.data });
    }
  } catch (error) {
    throw error instanceof TarError ? damaged(where, error) : error;
  }
  return files;
}

/** Undefined for an entry that is no file of the chart, and does no harm. */
function nameInChart({ path, type }: TarEntry, where: string): string | undefined {
  if (type === "folder") return undefined;
  const refuse = (problem: string): Error =>
    invalidChart(where, `holds ${printable(path)}, ${problem}. Pack it with helm package.`);
  if (type !== "file") throw refuse("a link or a device");
  const name = posix.normalize(path.split(/[/\\]/).slice(1).join("/"));
  // The tar program of macOS adds one of these beside the folder.
  if (name === "." && path.startsWith("._")) return undefined;
  if (/^(\.\.?(\/|$)|\/|[a-z]:\/)/i.test(name) || /^(\.\.)?[/\\]/.test(path)) {
    throw refuse("which is outside the chart's folder");
  }
  return name;
}

async function unzip(archive: Buffer, where: string, limits: ChartLimits): Promise<Buffer> {
  if (!isGzip(archive)) {
    throw invalidChart(where, "is not a gzipped chart archive. Use a chart's folder or its .tgz.");
  }
  const options = { maxOutputLength: limits.bytes + 1, chunkSize: chunkSizeFor(archive, limits) };
  const tarball = await promisify(gunzip)(archive, options).catch((error: unknown) => {
    throw error instanceof RangeError ? limits.tooLarge() : damaged(where, error);
  });
  limits.spendBytes(tarball.length);
  if (isGzip(tarball)) throw damaged(where, "it is compressed twice");
  return tarball;
}

/**
 * A gzip file ends with the size that it claims to unpack to. One chunk that holds it all saves a
 * copy, and many trips to the thread pool.
 */
function chunkSizeFor(archive: Buffer, limits: ChartLimits): number {
  const claimed = archive.length >= 4 ? archive.readUInt32LE(archive.length - 4) : 0;
  return Math.min(claimed, archive.length * USUAL_RATIO, limits.bytes) + SMALLEST_CHUNK;
}

function isGzip(data: Buffer): boolean {
  return data.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC);
}

function damaged(where: string, reason: unknown): Error {
  return invalidChart(where, `is damaged (${printable(messageOf(reason))}). Get or pack it again.`);
}
