import { realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isEntry, type Match, matchGlob } from "./glob.js";
import { listFolder } from "./list-folder.js";
import {
  archiveRefusal,
  folderRefusal,
  isArchive,
  MARKER_FILES,
  urlRefusal,
} from "./other-formats.js";

/** A file to read, or a path that cannot be read. None is skipped: a prune would take its objects. */
export type Found =
  | { readonly name: string; readonly realPath: string }
  | { readonly name: string; readonly error: unknown };

interface Search {
  readonly cwd: string;
  readonly signal: AbortSignal;
}

const MANIFEST_EXTENSION = /\.(?:ya?ml|json)$/i;

/**
 * The files that a path, a folder or a glob stands for, in order. Their names keep the caller's
 * spelling, relative or absolute.
 */
export async function findFiles(path: string, cwd: string, signal: AbortSignal): Promise<Found[]> {
  const url = urlRefusal(path);
  if (url) return [refused(url.name, url.reason)];
  const search = { cwd, signal };
  const matches = (await exists(resolve(cwd, path)))
    ? undefined
    : await matchGlob(path, cwd, signal);
  if (matches) {
    // A glob that says nothing of the extension, such as deploy/*, does not mean the README.
    const found = await visitMatches(search, matches, !path.endsWith("*"));
    return found.length > 0 ? found : [refused(path, "The glob matches no manifest file.")];
  }
  const found = await visit(search, path, true, []);
  if (found.length > 0) return found;
  return [refused(path, "The folder holds no .yaml, .yml or .json file.")];
}

/** A glob that takes all the YAML of a folder stands for that folder. A narrower one picks files. */
async function visitMatches(
  search: Search,
  matches: readonly Match[],
  anyFile: boolean,
): Promise<Found[]> {
  const wholeFolders = matches
    .filter((match) => "alsoTakes" in match && MARKER_FILES.some(match.alsoTakes))
    .map(({ name }) => dirname(name));
  const refusals: Found[] = [];
  for (const folder of new Set(wholeFolders)) refusals.push(...(await check(search, folder)));
  if (refusals.length > 0) return refusals;
  const found: Found[][] = [];
  for (const match of matches) {
    found.push("error" in match ? [match] : await visit(search, match.name, anyFile, []));
  }
  return found.flat();
}

/** `above` holds the folders on the way here, which a link may lead back to. */
async function visit(
  search: Search,
  name: string,
  anyFile: boolean,
  above: readonly string[],
): Promise<Found[]> {
  search.signal.throwIfAborted();
  const path = resolve(search.cwd, name);
  const isWanted = anyFile || MANIFEST_EXTENSION.test(name);
  try {
    const stats = await stat(path);
    // A pipe, such as /dev/stdin, has no real path.
    const realPath = await realpath(path).catch(() => path);
    if (stats.isDirectory()) return await visitFolder(search, name, realPath, above);
    const refusal = stats.isFile() && isArchive(name) && (await archiveRefusal(realPath));
    if (refusal) return [refused(name, refusal)];
    return isWanted ? [{ name, realPath }] : [];
  } catch (error) {
    search.signal.throwIfAborted();
    return [{ name, error }];
  }
}

async function visitFolder(
  search: Search,
  name: string,
  realPath: string,
  above: readonly string[],
): Promise<Found[]> {
  if (above.includes(realPath)) return [];
  const entries = await listFolder(realPath);
  const isMarked = entries.some((entry) => MARKER_FILES.includes(entry.name));
  const refusals = isMarked ? await check(search, name) : [];
  if (refusals.length > 0) return refusals;
  const found: Found[][] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const child = join(name, entry.name);
    if (!entry.isFile() || isArchive(child)) {
      found.push(await visit(search, child, false, [...above, realPath]));
    } else if (MANIFEST_EXTENSION.test(child)) {
      found.push([{ name: child, realPath: join(realPath, entry.name) }]);
    }
  }
  return found.flat();
}

/** Nothing, unless the folder is a kustomization or a chart. */
async function check({ cwd, signal }: Search, name: string): Promise<Found[]> {
  try {
    const refusal = await folderRefusal(resolve(cwd, name), signal);
    return refusal === undefined ? [] : [refused(name, refusal)];
  } catch (error) {
    return [{ name, error }];
  }
}

function refused(name: string, reason: string): Found {
  return { name, error: new Error(reason) };
}

function exists(path: string): Promise<boolean> {
  return isEntry(path).catch(() => false);
}
