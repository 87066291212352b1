// What people give to `kubectl -k`, `kubectl -f` or helm, and that is no file of manifests.
import { join } from "node:path";
import { isRecord } from "../core/internal.js";
import { identityFlaws } from "./check.js";
import { isEntry } from "./glob.js";
import { isKustomization, KUSTOMIZE_ADVICE } from "./kustomization.js";
import { readTextFile } from "./text-file.js";
import { parseDocuments } from "./yaml.js";

const CHART_ADVICE = 'Pass it as the chart of Helm.install or renderChart, from "kubewright/helm".';

const KUSTOMIZATION = `The folder is a kustomization, whose files may be patches: ${KUSTOMIZE_ADVICE}, or name each file that is a whole manifest.`;

/** The files that make a folder something else, and what to say of such a folder. */
const MARKERS: Readonly<Record<string, string>> = {
  "kustomization.yaml": KUSTOMIZATION,
  "kustomization.yml": KUSTOMIZATION,
  Kustomization: KUSTOMIZATION,
  "Chart.yaml": `The folder is a Helm chart. ${CHART_ADVICE}`,
};

export const MARKER_FILES: readonly string[] = Object.keys(MARKERS);

/** Why the folder cannot be read as manifests, if it cannot. */
export async function folderRefusal(
  folder: string,
  signal: AbortSignal,
): Promise<string | undefined> {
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
export async function archiveRefusal(file: string): Promise<string | undefined> {
  const { list } = await import("tar/list");
  const paths: string[] = [];
  await list({ file, onReadEntry: ({ path }) => void paths.push(path) });
  const isChart = paths.some((path) => /^(?:\.\/)?[^/]+\/Chart\.yaml$/.test(path));
  return isChart ? `The file is a Helm chart. ${CHART_ADVICE}` : undefined;
}

/** The name leaves out all but the host, since the rest of a URL may hold a token. */
export function urlRefusal(path: string): { name: string; reason: string } | undefined {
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
