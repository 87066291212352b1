import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { chmod, lstat } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, optionError } from "../../core/internal.js";
import type { Start } from "../progress.js";
import type { Release } from "./distribution.js";

const MEGABYTE = 1_000_000;
/** The largest program has about 130 MB. */
const LARGEST_PROGRAM = 1000 * MEGABYTE;
const LARGEST_CHECKSUMS = MEGABYTE;

/** Fetches a program into `folder`, and gives its path if it matches its published checksum. */
export async function download(
  program: string,
  release: Release,
  folder: string,
  start: Start,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  const base = baseOf(release, env);
  const url = `${base}/${release.path}`;
  const name = basename(release.path);
  const report = (message: string): void => start.onProgress?.({ step: "download", message });
  report(`Downloading ${url}`);
  const expected = await publishedChecksum(`${base}/${release.checksumPath}`, name, start.signal);

  const file = join(folder, name);
  const hash = createHash("sha256");
  async function* chunks(): AsyncGenerator<Uint8Array> {
    let reported = 0;
    for await (const { chunk, received, total } of read(url, LARGEST_PROGRAM, start.signal)) {
      hash.update(chunk);
      yield chunk;
      const percent = total ? Math.floor((10 * received) / total) * 10 : 0;
      if (percent <= reported || percent > 100) continue;
      reported = percent;
      report(`Downloading ${program}: ${percent}% of ${Math.ceil(total / MEGABYTE)} MB`);
    }
  }
  await pipeline(chunks, createWriteStream(file));
  const actual = hash.digest("hex");
  if (actual !== expected) {
    throw new Error(
      `${url} has the SHA-256 ${actual}, but ${expected} is published. It was not kept.`,
    );
  }

  const path = release.member ? await unpack(file, release.member, folder) : file;
  await chmod(path, 0o755);
  return path;
}

function baseOf({ base, mirrorVariable }: Release, env: NodeJS.ProcessEnv): string {
  const mirror = env[mirrorVariable];
  if (!mirror) return base;
  const url = URL.canParse(mirror) ? new URL(mirror) : undefined;
  // The message does not quote it, since it may hold a password.
  if (!url || !isTrusted(url) || url.username || url.password || url.search || url.hash) {
    throw optionError(`${mirrorVariable} must be an https address with no login and no query.`);
  }
  return url.href.replace(/\/$/, "");
}

/** Whoever could change a program on its way could change its checksum too. */
function isTrusted({ protocol, hostname }: URL): boolean {
  const isLoopback = ["127.0.0.1", "[::1]", "localhost"].includes(hostname);
  return protocol === "https:" || (protocol === "http:" && isLoopback);
}

async function publishedChecksum(url: string, name: string, signal: AbortSignal): Promise<string> {
  const chunks: Uint8Array[] = [];
  for await (const { chunk } of read(url, LARGEST_CHECKSUMS, signal)) chunks.push(chunk);
  for (const line of Buffer.concat(chunks).toString().split("\n")) {
    const [checksum = "", file = name] = line.trim().split(/\s+\*?/);
    if (/^[\da-f]{64}$/i.test(checksum) && file === name) return checksum.toLowerCase();
  }
  throw new Error(`${url} has no checksum for ${name}.`);
}

interface Piece {
  readonly chunk: Uint8Array;
  readonly received: number;
  /** 0 if the server does not say. */
  readonly total: number;
}

async function* read(url: string, limit: number, signal: AbortSignal): AsyncGenerator<Piece> {
  try {
    const response = await follow(new URL(url), signal);
    const total = Number(response.headers.get("content-length"));
    let received = 0;
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      received += chunk.length;
      if (received > limit) throw new Error(`it is larger than ${limit / MEGABYTE} MB`);
      yield { chunk, received, total };
    }
  } catch (error) {
    // fetch says only "fetch failed", and keeps the reason in the cause.
    const reason = messageOf((error as Error).cause ?? error);
    throw new Error(`${url} could not be read: ${reason}.`, { cause: error });
  }
}

const MOST_REDIRECTS = 10;

/** By hand, because fetch would follow a redirect from https to http. */
async function follow(first: URL, signal: AbortSignal): Promise<Response> {
  let url = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const response = await fetch(url, { redirect: "manual", signal });
    if (response.ok) return response;
    await response.body?.cancel();
    const location = response.status < 400 && response.headers.get("location");
    if (!location) throw new Error(`the server answered ${response.status}`);
    url = new URL(location, url);
    const isDowngrade = first.protocol === "https:" && url.protocol !== "https:";
    if (isDowngrade || !isTrusted(url)) throw new Error("it redirects to an address without https");
  }
  throw new Error("it redirects without end");
}

async function unpack(archive: string, member: string, folder: string): Promise<string> {
  const { extract } = await import("tar");
  await extract({ file: archive, cwd: folder, preserveOwner: false }, [member]);
  const path = join(folder, member);
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isFile()) throw new Error(`${basename(archive)} has no file ${member}.`);
  return path;
}
