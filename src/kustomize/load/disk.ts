import { isUtf8 } from "node:buffer";
import { readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { abortError, clip, type KubewrightError, printable } from "../../core/internal.js";
import {
  ENCRYPTED,
  isMissing,
  isSopsFile,
  MAX_TEXT_MIB,
  MIB,
  type SopsReader,
} from "../../manifest/internal.js";
import { checkTotalSize, overLimit } from "../limits.js";
import { buildError } from "../resource.js";

/** A file or a folder that exists. */
export interface Found {
  /** With every link resolved. */
  readonly path: string;
  /** For people: it starts as the caller spelled the root. */
  readonly name: string;
  readonly isFolder: boolean;
  readonly size: number;
}

export interface File extends Found {
  readonly bytes: Buffer;
  /** Whether SOPS had encrypted the bytes. */
  readonly isDecrypted: boolean;
}

interface DiskSettings {
  readonly folder: string;
  readonly cwd: string;
  readonly loadRestrictions?: "rootOnly" | "none";
  readonly sops: SopsReader;
  readonly signal: AbortSignal;
}

/** What kustomize would download or clone. */
const REMOTE = /^(?:[a-z][a-z\d+.-]+:\/\/|git::|gh:|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i;

/** Reads the files of one build, each once, and only those that a kustomization may name. */
export class Disk {
  readonly #settings: DiskSettings;
  readonly #found = new Map<string, Promise<Found | undefined>>();
  readonly #files = new Map<string, Promise<File>>();
  #root = "";
  #bytesRead = 0;

  constructor(settings: DiskSettings) {
    this.#settings = settings;
  }

  async root(): Promise<Found> {
    const { folder, cwd } = this.#settings;
    const found = await this.#inspect(resolve(cwd, folder));
    if (!found) throw missing(folder, cwd);
    if (!found.isFolder) {
      throw buildError(`${printable(folder)} is a file. Pass the folder that holds it.`);
    }
    this.#root = found.path;
    return { ...found, name: folder };
  }

  /** What a kustomization in `folder` means by `path`, if that exists. */
  async find(folder: Found, path: string): Promise<Found | undefined> {
    const absolute = resolve(folder.path, path);
    const found = this.#found.get(absolute) ?? this.#inspect(absolute);
    this.#found.set(absolute, found);
    return found;
  }

  async get(folder: Found, path: string): Promise<Found> {
    if (path === "") throw buildError("The path is empty.");
    const found = await this.find(folder, path);
    if (!found) throw missing(path, folder.name);
    return found;
  }

  async read(folder: Found, path: string): Promise<File> {
    const found = await this.get(folder, path);
    if (found.isFolder) throw buildError(`${printable(found.name)} is a folder, not a file.`);
    if (this.#settings.loadRestrictions !== "none" && !isWithin(found.path, folder.path)) {
      throw buildError(
        `${printable(path)} leads outside ${printable(folder.name)}, and a kustomization may read ` +
          "only the files in its folder and below. Move the file there, or name a folder with a " +
          'kustomization of its own. If you trust it, pass loadRestrictions: "none".',
      );
    }
    if (found.size > MAX_TEXT_MIB * MIB) {
      throw overLimit(`${printable(found.name)} is larger than ${MAX_TEXT_MIB} MiB`);
    }
    checkTotalSize((this.#bytesRead += found.size));
    const file = this.#files.get(found.path) ?? this.#load(found);
    this.#files.set(found.path, file);
    return file;
  }

  async #inspect(absolute: string): Promise<Found | undefined> {
    let path: string;
    let stats: Awaited<ReturnType<typeof stat>>;
    try {
      [path, stats] = await Promise.all([realpath(absolute), stat(absolute)]);
    } catch (error) {
      if (isMissing(error)) return undefined;
      throw unreadable(absolute, error);
    }
    const name = join(this.#settings.folder, relative(this.#root, path));
    // A pipe or a device might never end.
    if (!stats.isFile() && !stats.isDirectory()) {
      throw buildError(`${printable(absolute)} is neither a file nor a folder.`);
    }
    return { path, name, isFolder: stats.isDirectory(), size: stats.size };
  }

  async #load(found: Found): Promise<File> {
    const { sops, signal } = this.#settings;
    const name = printable(found.name);
    const bytes = await readFile(found.path).catch((error: unknown) => {
      throw unreadable(found.name, error);
    });
    if (signal.aborted) throw abortError(signal);
    const text = bytes.toString();
    if (!isSopsFile(text)) return { ...found, bytes, isDecrypted: false };
    const plain = await sops.open(text, found.path);
    if (!plain) throw buildError(`${name} ${ENCRYPTED}.`);
    return { ...found, bytes: plain, isDecrypted: true };
  }
}

export function textOf({ name, bytes }: File): string {
  if (isUtf8(bytes)) return bytes.toString().replace(/^\ufeff/, "");
  throw buildError(`${printable(name)} is not UTF-8. Save it as UTF-8.`);
}

export function isWithin(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

function missing(path: string, start: string): KubewrightError {
  if (!REMOTE.test(path)) {
    return buildError(
      `There is no file or folder ${printable(clip(path, 200))}. ` +
        `Relative paths start from ${printable(start)}.`,
    );
  }
  // A login or a query may hold a token.
  const [, ref] = /[?&]((?:ref|version)=[^&#]*)/.exec(path) ?? [];
  const address = path.replace(/(?<=\/\/)[^/]*@/, "").replace(/[?#].*/s, "");
  return buildError(
    `${printable(ref ? `${address}?${ref}` : address)} is remote, and is not fetched, since its ` +
      "content could change between a plan and its apply. Copy it into your repository, by hand " +
      "or with `kustomize localize`, and name the copy.",
  );
}

function unreadable(name: string, error: unknown): KubewrightError {
  const { code = "unknown" } = error as NodeJS.ErrnoException;
  return buildError(`${printable(name)} cannot be read (${code}).`);
}
