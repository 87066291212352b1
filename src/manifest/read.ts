import { readlink, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import {
  CALL_OPTIONS,
  callback,
  type CallOptions,
  didYouMean,
  isRecord,
  type KubeObject,
  messageOf,
  nonEmptyString,
  optionError,
  parseOptions,
  printable,
  type Table,
  untilAborted,
  withDeadline,
} from "../core/internal.js";
import { Bundle } from "./bundle.js";
import { identityFlaws, isKustomization, KUSTOMIZE_ADVICE } from "./check.js";
import { isEntry, isMissing, listFolder, type Match, matchGlob } from "./glob.js";
import { readTextFile } from "./text-file.js";
import { parseDocuments } from "./yaml.js";

/** Options of `readManifests`. */
export interface ReadOptions extends CallOptions {
  /** What relative paths start from. The default is the working directory. */
  readonly cwd?: string;
  /** Hears of what is odd but not wrong, such as a repeated key. */
  readonly onWarning?: (message: string) => void;
}

const READ_OPTIONS: Table<ReadOptions> = {
  ...CALL_OPTIONS,
  cwd: nonEmptyString,
  onWarning: callback(),
};

const READ_HINTS: Readonly<Record<string, string>> = {
  recursive: "A folder is always read with its subfolders. For one level, pass folder/*.yaml.",
  namespace: "Pass namespace to apply.",
  timeout: didYouMean("timeoutMs"),
};

/** Enough to keep the disk busy, and far from any limit on open files. */
const FILES_AT_ONCE = 32;

/**
 * Reads files, folders and globs, in the order given. A folder stands for every `.yaml`, `.yml`
 * and `.json` file under it, sorted by name. Each object remembers its file and line.
 *
 * @throws `ManifestError`, which lists every problem in every file.
 */
export async function readManifests(
  paths: string | readonly string[],
  options: ReadOptions = {},
): Promise<KubeObject[]> {
  const {
    cwd = "",
    onWarning,
    ...call
  } = parseOptions("readManifests", options, READ_OPTIONS, { hints: READ_HINTS });
  const list = [paths].flat();
  // An empty path is usually an unset variable, and would mean the whole working directory.
  if (list.length === 0 || list.some((path) => typeof path !== "string" || path === "")) {
    throw optionError(
      "readManifests takes one or more paths or globs, each a string that is not empty.",
    );
  }
  // Errors name paths, and a manifest may be a Secret.
  if (list.some((path) => path.includes("\n"))) {
    throw optionError(
      "readManifests takes paths, but was given lines of text. For text, use parseManifests.",
    );
  }
  const bundle = await withDeadline(call, (signal) =>
    untilAborted(readBundle(list, resolve(cwd), signal), signal),
  );
  return bundle.finish((message) => onWarning?.(message));
}

async function readBundle(paths: string[], cwd: string, signal: AbortSignal): Promise<Bundle> {
  const found = await Promise.all(paths.map((path) => findFiles(path, cwd, signal)));
  const files = withoutRepeats(found.flat());
  const bundle = new Bundle();
  for (let start = 0; start < files.length; start += FILES_AT_ONCE) {
    const batch = files.slice(start, start + FILES_AT_ONCE);
    for (const file of await Promise.all(batch.map((file) => load(file, signal)))) {
      signal.throwIfAborted();
      if ("text" in file) bundle.addText(file.text, { file: file.name });
      else bundle.addProblem({ message: printable(`${file.name}: ${await explain(file, cwd)}`) });
    }
  }
  return bundle;
}

function withoutRepeats(files: readonly Found[]): Found[] {
  const seen = new Set<string>();
  return files.filter((file) => {
    const key = "realPath" in file ? file.realPath : file.name;
    return !seen.has(key) && seen.add(key);
  });
}

async function load(
  file: Found,
  signal: AbortSignal,
): Promise<{ name: string; text: string } | { name: string; error: unknown }> {
  if ("error" in file) return file;
  try {
    return { name: file.name, text: await readTextFile(file.realPath, signal) };
  } catch (error) {
    return { name: file.name, error };
  }
}

async function explain(
  { name, error }: { name: string; error: unknown },
  cwd: string,
): Promise<string> {
  const { code } = error as NodeJS.ErrnoException;
  if (code === "ELOOP") return "The link leads in a circle. Mend it or remove it.";
  if (code === "EACCES") return "This user may not read it. Grant the right, or leave it out.";
  if (!isMissing(error)) return messageOf(error);
  const target = await readlink(resolve(cwd, name)).catch(() => undefined);
  return target === undefined
    ? `There is no such file or folder. Relative paths start from ${cwd}.`
    : `The link leads to ${target}, which is missing. Restore that, or remove the link.`;
}

/** A file to read, or a path that cannot be read. None is skipped: a prune would take its objects. */
type Found =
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
async function findFiles(path: string, cwd: string, signal: AbortSignal): Promise<Found[]> {
  const url = urlRefusal(path);
  if (url) return [refused(url.name, url.reason)];
  const search = { cwd, signal };
  const exists = await isEntry(resolve(cwd, path)).catch(() => false);
  const matches = exists ? undefined : await matchGlob(path, cwd, signal);
  if (matches) {
    // A glob with no extension, such as deploy/*, takes only manifest files and not the README.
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

/** Refuses a folder that is a kustomization or a chart. */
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

// What people give to `kubectl -k`, `kubectl -f` or helm, and that is no file of manifests.
const CHART_ADVICE = 'Pass it as the chart of Helm.install or renderChart, from "kubewright/helm".';

const KUSTOMIZATION = `The folder is a kustomization, whose files may be patches: ${KUSTOMIZE_ADVICE}, or name each file that is a whole manifest.`;

/** The files that make a folder something else, and what to say of such a folder. */
const MARKERS: Readonly<Record<string, string>> = {
  "kustomization.yaml": KUSTOMIZATION,
  "kustomization.yml": KUSTOMIZATION,
  Kustomization: KUSTOMIZATION,
  "Chart.yaml": `The folder is a Helm chart. ${CHART_ADVICE}`,
};

const MARKER_FILES: readonly string[] = Object.keys(MARKERS);

/** Why the folder cannot be read as manifests, if it cannot. */
async function folderRefusal(folder: string, signal: AbortSignal): Promise<string | undefined> {
  for (const [file, refusal] of Object.entries(MARKERS)) {
    const path = join(folder, file);
    if ((await isEntry(path)) && !holdsObjects(await readTextFile(path, signal))) return refusal;
  }
  return undefined;
}

/** Flux has a kind named Kustomization, which people keep in a file of that name. */
function holdsObjects(text: string): boolean {
  return parseDocuments(text).some((document) => {
    const value = "value" in document ? document.value : undefined;
    return isRecord(value) && identityFlaws(value).length === 0 && !isKustomization(value);
  });
}

function isArchive(name: string): boolean {
  return /\.(?:tgz|tar\.gz)$/i.test(name);
}

/** Why the archive cannot be passed over, if it is a chart. */
async function archiveRefusal(file: string): Promise<string | undefined> {
  const { list } = await import("tar/list");
  const paths: string[] = [];
  await list({ file, onReadEntry: ({ path }) => void paths.push(path) });
  const isChart = paths.some((path) => /^(?:\.\/)?[^/]+\/Chart\.yaml$/.test(path));
  return isChart ? `The file is a Helm chart. ${CHART_ADVICE}` : undefined;
}

/** The name leaves out all but the host, since the rest of a URL may hold a token. */
function urlRefusal(path: string): { name: string; reason: string } | undefined {
  const [, scheme, host] = /^([a-z][a-z\d+.-]+):\/\/(?:[^/]*@)?([^/?#]*)/i.exec(path) ?? [];
  if (scheme === undefined) return undefined;
  const name = `${scheme}://${host}/…`;
  if (scheme === "oci" || isArchive(path)) {
    return { name, reason: `This is the URL of a Helm chart. ${CHART_ADVICE}` };
  }
  const advice =
    scheme === "file"
      ? "Turn it into one with fileURLToPath."
      : "Download it with fetch, and pass the text to parseManifests.";
  return { name, reason: `This is a URL, not a path. ${advice}` };
}
