// Glob libraries pass over what they cannot read, and a prune would delete the objects in it.
import type { Dirent } from "node:fs";
import { lstat, readdir, readFile, realpath, stat } from "node:fs/promises";
import { dirname, extname, join, resolve, sep } from "node:path";
import type { ParseReturnFiltered as Segment } from "minimatch";

/** A path that a glob matched, or one that may hide matches. */
export type Match =
  | {
      readonly name: string;
      /** Whether the glob would also match a file of this name in the same folder. */
      readonly alsoTakes: (file: string) => boolean;
    }
  | { readonly name: string; readonly error: unknown };

/** The matches, sorted by name, or undefined if the pattern is a plain path. */
export async function matchGlob(
  pattern: string,
  cwd: string,
  signal: AbortSignal,
): Promise<Match[] | undefined> {
  const { Minimatch } = await import("minimatch");
  const glob = new Minimatch(pattern, {
    magicalBraces: true,
    nocomment: true,
    nonegate: true,
    optimizationLevel: 0,
    windowsPathsNoEscape: sep === "\\",
  });
  if (!glob.hasMagic()) return undefined;
  const matches: Match[] = [];

  /** `above` holds the folders that `**` has entered, which a link may lead back to. */
  async function walk(name: string, segments: Segment[], above: string[]): Promise<void> {
    signal.throwIfAborted();
    const [segment, ...rest] = segments;
    if (segment === undefined) return;
    try {
      const folder = await realpath(resolve(cwd, name));
      if (!(await stat(folder)).isDirectory()) return;
      // The only symbol is the one for `**`.
      if (typeof segment === "symbol") {
        if (above.includes(folder)) return;
        await walk(name, rest.length > 0 ? rest : [VISIBLE], []);
        for (const entry of await listFolder(folder)) {
          if (entry.isFile() || !VISIBLE.test(entry.name)) continue;
          await walk(join(name, entry.name), segments, [...above, folder]);
        }
        return;
      }
      const alsoTakes = (file: string): boolean => fits(file, segment);
      for (const entry of await entriesFor(segment, folder)) {
        if (rest.length === 0) matches.push({ name: join(name, entry), alsoTakes });
        else await walk(join(name, entry), rest, []);
      }
    } catch (error) {
      signal.throwIfAborted();
      matches.push({ name: name || ".", error });
    }
  }

  for (const segments of glob.set) {
    const [first, ...rest] = segments;
    const isRoot = typeof first === "string" && /^(?:[a-z]:)?$/i.test(first);
    const [start, steps] = isRoot ? [first + sep, rest] : ["", segments];
    const before = matches.length;
    await walk(start, steps, []);
    if (matches.length > before || glob.set.length === 1) continue;
    // `{web,db}/*.yaml` names both folders, so a missing one is an error even if the other matches.
    const name = join(start, ...plainStart(steps));
    await lstat(resolve(cwd, name)).catch((error: unknown) => matches.push({ name, error }));
  }
  return matches.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
}

const VISIBLE = /^[^.]/;

/** The names before the first wildcard. */
function plainStart([first, ...rest]: readonly Segment[]): string[] {
  return typeof first === "string" ? [first, ...plainStart(rest)] : [];
}

/** Looks a plain name up directly, which works without permission to list the folder. */
async function entriesFor(segment: string | RegExp, folder: string): Promise<string[]> {
  if (typeof segment === "string" && (await isEntry(join(folder, segment)))) return [segment];
  return (await listFolder(folder)).map(({ name }) => name).filter((entry) => fits(entry, segment));
}

/** `*.yaml` takes `DB.YAML` on every system, as a folder does. */
function fits(entry: string, segment: string | RegExp): boolean {
  const extension = extname(entry);
  const lowered = entry.slice(0, entry.length - extension.length) + extension.toLowerCase();
  return [entry, lowered].some((name) =>
    typeof segment === "string" ? name === segment : segment.test(name),
  );
}

/** Whether the path exists. A broken link counts. */
export async function isEntry(path: string): Promise<boolean> {
  try {
    await lstat(path);
    return true;
  } catch (error) {
    if (isMissing(error)) return false;
    throw error;
  }
}

export function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ENOTDIR";
}

/** Lists a folder, given its real path. A submodule that git has not fetched only looks empty. */
export async function listFolder(folder: string): Promise<Dirent[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  if (entries.length > 0 || !(await isSubmodule(folder))) return entries;
  throw new Error(
    "The folder is a git submodule that is not checked out. Run `git submodule update --init`.",
  );
}

async function isSubmodule(folder: string): Promise<boolean> {
  for (let above = dirname(folder); ; above = dirname(above)) {
    const text = await readFile(join(above, ".gitmodules"), "utf8").catch(() => "");
    for (const [, path = ""] of text.matchAll(/^[ \t]*path[ \t]*=(.*)$/gm)) {
      if (resolve(above, path.trim().replaceAll('"', "")) === folder) return true;
    }
    if (above === dirname(above)) return false;
  }
}
