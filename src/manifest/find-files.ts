import { readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, resolve } from "node:path";

/** A file to read, or a path that leads to none. */
export type Found =
  | { readonly name: string; readonly realPath: string }
  | { readonly name: string; readonly error: unknown };

const MANIFEST_EXTENSION = /\.(?:ya?ml|json)$/i;

/**
 * The files that a path, a folder or a glob stands for, in order. Their names keep the caller's
 * spelling, relative or absolute.
 */
export async function findFiles(path: string, cwd: string, signal: AbortSignal): Promise<Found[]> {
  /** `above` holds the folders on the way here, which a link may lead back to. */
  async function visit(name: string, anyFile: boolean, above: readonly string[]): Promise<Found[]> {
    signal.throwIfAborted();
    const isWanted = anyFile || MANIFEST_EXTENSION.test(name);
    try {
      const realPath = await realpath(resolve(cwd, name));
      if (!(await stat(realPath)).isDirectory()) return isWanted ? [{ name, realPath }] : [];
      if (above.includes(realPath)) return [];
      const entries = await readdir(realPath, { withFileTypes: true });
      const found: Found[][] = [];
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        const child = join(name, entry.name);
        if (!entry.isFile()) found.push(await visit(child, false, [...above, realPath]));
        else if (MANIFEST_EXTENSION.test(child)) {
          found.push([{ name: child, realPath: join(realPath, entry.name) }]);
        }
      }
      return found.flat();
    } catch (error) {
      signal.throwIfAborted();
      // A pipe, such as /dev/stdin, has no real path.
      if (isMissing(error) && (await exists(resolve(cwd, name)))) {
        return isWanted ? [{ name, realPath: resolve(cwd, name) }] : [];
      }
      // A folder that cannot be read is never skipped: a prune would delete its objects.
      return isWanted || !isMissing(error) ? [{ name, error }] : [];
    }
  }

  if (await exists(resolve(cwd, path))) {
    const found = await visit(path, true, []);
    return orElse(found, path, "The folder holds no .yaml, .yml or .json file.");
  }
  const { glob, isDynamicPattern } = await import("tinyglobby");
  if (!isDynamicPattern(path)) return visit(path, true, []);
  const matches = await glob(path, {
    cwd,
    signal,
    absolute: isAbsolute(path),
    onlyFiles: false,
    expandDirectories: false,
  });
  // A glob that says nothing of the extension, such as deploy/*, does not mean the README.
  const anyFile = !path.endsWith("*");
  const found: Found[][] = [];
  for (const match of matches.sort()) found.push(await visit(match, anyFile, []));
  return orElse(found.flat(), path, "The glob matches no manifest file.");
}

function orElse(found: Found[], name: string, reason: string): Found[] {
  return found.length > 0 ? found : [{ name, error: new Error(reason) }];
}

function exists(path: string): Promise<boolean> {
  return stat(path).then(
    () => true,
    () => false,
  );
}

export function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ENOTDIR";
}
