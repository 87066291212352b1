import { readlink, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { hasCode, isRecord, messageOf, printable } from "../core/internal.js";
import { Bundle } from "./bundle.js";
import { identityFlaws, isKustomization, KUSTOMIZE_ADVICE } from "./check.js";
import { isEntry, isMissing, listFolder, type Match, matchGlob } from "./glob.js";
import { type DecryptOptions, SopsReader } from "./sops/decrypt.js";
import { readTextFile, textOfFile } from "./text-file.js";
import { parseDocuments } from "./yaml.js";

/** A file that a higher layer fetches. */
export interface RemoteFile {
  /** Safe to show. */
  readonly name: string;
  /** The message of its error is shown too. */
  read(signal: AbortSignal): Promise<string>;
}

interface Search extends DecryptOptions {
  readonly cwd: string;
  readonly signal: AbortSignal;
}

type Loaded =
  | { readonly name: string; readonly text: string; readonly sops: SopsReader }
  | { readonly name: string; readonly error: unknown };

/** Enough to keep the disk busy, and far from any limit on open files. */
const FILES_AT_ONCE = 32;
/** What sops makes of a document with nothing in it, such as the one after a last `---`. */
const EMPTIED_DOCUMENT = /^\{\}$/gm;

/** Reads paths, globs and remote files, in the order given. */
export async function readBundle(
  sources: readonly (string | RemoteFile)[],
  search: Search,
): Promise<Bundle> {
  const { cwd, signal } = search;
  const found = await Promise.all(
    sources.map(async (each) => (typeof each === "string" ? findFiles(each, search) : [each])),
  );
  const files = withoutRepeats(found.flat());
  const bundle = new Bundle();
  for (let start = 0; start < files.length; start += FILES_AT_ONCE) {
    const batch = files.slice(start, start + FILES_AT_ONCE);
    for (const file of await Promise.all(batch.map((file) => load(file, search)))) {
      signal.throwIfAborted();
      if ("text" in file)
        await bundle.readFile(file.text, file.name, file.sops.values.mark, signal);
      else bundle.addProblem({ message: printable(`${file.name}: ${await explain(file, cwd)}`) });
    }
  }
  return bundle;
}

function withoutRepeats(files: readonly (Found | RemoteFile)[]): (Found | RemoteFile)[] {
  const seen = new Set<unknown>();
  return files.filter((file) => {
    const key = "realPath" in file ? file.realPath : "read" in file ? file : file.name;
    return !seen.has(key) && seen.add(key);
  });
}

async function load(file: Found | RemoteFile, search: Search): Promise<Loaded> {
  if ("error" in file) return file;
  const { name } = file;
  const { cwd, signal } = search;
  // One for each file, so that a short value marks no field of the others.
  const sops = new SopsReader(search, signal);
  try {
    const text = await ("read" in file ? file.read(signal) : readTextFile(file.realPath, signal));
    const plain = await sops.open(text, "read" in file ? name : resolve(cwd, name));
    return { name, text: plain ? textOfFile(plain).replace(EMPTIED_DOCUMENT, "") : text, sops };
  } catch (error) {
    if (hasCode(error, "DECRYPTION_FAILED")) throw error;
    return { name, error };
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

/** Leaves out the settings of SOPS, which lie beside the files that it encrypts. */
const MANIFEST_EXTENSION = /(?<!(?:^|[\\/])\.sops)\.(?:ya?ml|json)$/i;

/**
 * The files that a path, a folder or a glob stands for, in order. Their names keep the caller's
 * spelling, relative or absolute.
 */
async function findFiles(path: string, search: Search): Promise<Found[]> {
  const url = urlRefusal(path);
  if (url) return [refused(url.name, url.reason)];
  const { cwd, signal } = search;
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

export function isArchive(name: string): boolean {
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
      : "Only https URLs are read, since anyone on the way could change what another gives.";
  return { name, reason: `This is a URL, not a path. ${advice}` };
}
