// Keeps the chart cache within its bound. It needs no lock: files appear whole, a reader takes a
// missing one as a miss, and processes that trim at once choose the same files.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { lstat, readdir, readFile, unlink } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { MIB } from "../../../manifest/internal.js";
import { MAX_CHART_BYTES } from "../limits.js";

export interface CacheBound {
  readonly bytes: number;
  readonly files: number;
}

export const USUAL_BOUND: CacheBound = { bytes: 512 * MIB, files: 2000 };

const STORED = /^sha256-[\da-f]{64}\.(tgz|pin)$/;
const DRAFT = /^kubewright-[\da-f-]{36}\.tmp$/;
const PIN = /^sha256:[\da-f]{64}$/;
/** A younger draft may belong to a process that is still writing it. */
const DRAFT_LIFE_MS = 24 * 60 * 60 * 1000;

interface CacheFile {
  readonly name: string;
  readonly path: string;
  readonly size: number;
  readonly usedAt: number;
}

export function draftName(): string {
  return `kubewright-${randomUUID()}.tmp`;
}

/** Removes the least recently used files past the bound, and abandoned drafts. Never fails. */
export async function evict(folder: string, bound: CacheBound): Promise<void> {
  let [bytes, count] = [0, 0];
  for (const file of await newestFirst(folder)) {
    const isSpare = DRAFT.test(file.name)
      ? Date.now() - file.usedAt > DRAFT_LIFE_MS
      : ((bytes += file.size) > bound.bytes || ++count > bound.files) && (await isOurs(file));
    if (isSpare) await unlink(file.path).catch(() => undefined);
  }
}

/** The plain files that could be ours, by their name and size. */
async function newestFirst(folder: string): Promise<CacheFile[]> {
  const names = await readdir(folder).catch(() => []);
  const describe = async (name: string): Promise<CacheFile[]> => {
    const path = join(folder, name);
    const stats = await lstat(path).catch(() => undefined);
    if (!stats?.isFile() || stats.size > MAX_CHART_BYTES) return [];
    return [{ name, path, size: stats.size, usedAt: stats.mtimeMs }];
  };
  const candidates = names.filter((name) => STORED.test(name) || DRAFT.test(name)).sort();
  return (await Promise.all(candidates.map(describe))).flat().sort((a, b) => b.usedAt - a.usedAt);
}

/** The folder is the user's choice, so a name is not proof enough. */
async function isOurs({ name, path }: CacheFile): Promise<boolean> {
  try {
    if (name.endsWith(".pin")) return PIN.test(await readFile(path, "latin1"));
    const hash = createHash("sha256");
    await pipeline(createReadStream(path), hash);
    return name === `sha256-${hash.digest("hex")}.tgz`;
  } catch {
    return false;
  }
}
