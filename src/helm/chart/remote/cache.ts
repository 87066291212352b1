import { createHash } from "node:crypto";
import { lutimes, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { KubewrightError } from "../../../core/internal.js";
import { type CacheBound, draftName, evict, USUAL_BOUND } from "./eviction.js";

/**
 * Archives by their digest, and the digest that each pinned version last had. The cache only saves
 * work: what cannot be read, or fails its digest, is a miss, and what cannot be written is dropped.
 */
export class ChartCache {
  readonly #folder: string;

  constructor(
    cacheDir: string | undefined,
    private readonly bound: CacheBound = USUAL_BOUND,
  ) {
    const { KUBEWRIGHT_CACHE_DIR, XDG_CACHE_HOME } = process.env;
    const usual = (): string =>
      KUBEWRIGHT_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "kubewright");
    this.#folder = join(cacheDir ?? usual(), "charts");
  }

  async archive(digest: string | undefined): Promise<Buffer | undefined> {
    if (!isDigest(digest)) return undefined;
    const data = await this.read(fileName(digest, "tgz"));
    return data && digestOf(data) === digest ? data : undefined;
  }

  async digestAt(pin: string): Promise<string | undefined> {
    return (await this.read(fileName(digestOf(pin), "pin")))?.toString();
  }

  async store(archive: Buffer, pins: readonly string[]): Promise<void> {
    const digest = digestOf(archive);
    await this.write(fileName(digest, "tgz"), archive);
    for (const pin of pins) await this.write(fileName(digestOf(pin), "pin"), digest);
    await evict(this.#folder, this.bound);
  }

  /** Notes the use as the time of change, since many file systems keep no time of access. */
  private async read(name: string): Promise<Buffer | undefined> {
    const [path, now] = [join(this.#folder, name), new Date()];
    await lutimes(path, now, now).catch(() => undefined);
    return readFile(path).catch(() => undefined);
  }

  /** Writes and then renames, so that another process never sees half a file. */
  private async write(name: string, data: Buffer | string): Promise<void> {
    const draft = join(this.#folder, draftName());
    try {
      await mkdir(this.#folder, { recursive: true, mode: 0o700 });
      await writeFile(draft, data, { mode: 0o600 });
      await rename(draft, join(this.#folder, name));
    } catch {
      await rm(draft, { force: true }).catch(() => undefined);
    }
  }
}

function fileName(digest: string, extension: string): string {
  return `${digest.replace(":", "-")}.${extension}`;
}

export function isDigest(text: unknown): text is string {
  return typeof text === "string" && /^sha256:[\da-f]{64}$/.test(text);
}

function digestOf(data: Buffer | string): string {
  return `sha256:${createHash("sha256").update(data).digest("hex")}`;
}

export function checkDigest(data: Buffer, expected: string | undefined, where: string): void {
  const actual = digestOf(data);
  if (expected === undefined || actual === expected) return;
  throw new KubewrightError(
    "CHART_DOWNLOAD_FAILED",
    `The download of ${where} has the digest ${actual}, where ${expected} was expected. ` +
      "It was damaged or replaced: try again, and if this stays, ask its publisher.",
  );
}
