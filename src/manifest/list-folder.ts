import type { Dirent } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";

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
