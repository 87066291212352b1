import { posix } from "node:path";
import { gunzipSync } from "node:zlib";
import type { ReadEntry } from "tar";
import { messageOf, printable } from "../../core/internal.js";
import { type ChartFile, invalidChart } from "./chart.js";
import type { ChartLimits } from "./limits.js";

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
