import { isRecord, KubewrightError, printable } from "../../../core/internal.js";
import { parseYaml, YamlError } from "../../../manifest/internal.js";
import { Section } from "../section.js";

/** Entries by name. Their fields are checked only when a context uses them, as in kubectl. */
export interface Kubeconfig {
  /** For messages: the files' paths, or what else it came from. */
  readonly origin: string;
  readonly currentContext: string | undefined;
  readonly clusters: ReadonlyMap<string, Section>;
  readonly users: ReadonlyMap<string, Section>;
  readonly contexts: ReadonlyMap<string, Section>;
}

export function parseKubeconfig(text: string, origin: string, folder: string): Kubeconfig {
  const invalid = (problem: string): KubewrightError =>
    new KubewrightError("INVALID_KUBECONFIG", printable(`Cannot use ${origin}: ${problem}`));
  let documents: unknown[];
  try {
    documents = parseYaml(text).filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw invalid(`line ${error.line} is not valid YAML: ${error.message}.`);
  }
  const [document = {}, ...others] = documents;
  if (others.length > 0) {
    throw invalid("it holds several YAML documents. Save each as a file; KUBECONFIG merges them.");
  }
  if (!isRecord(document)) {
    throw invalid("it is not a YAML mapping. Pass a path as kubeconfigPath; decode base64 first.");
  }
  return indexKubeconfig(new Section(document, origin, folder));
}

export function indexKubeconfig(root: Section): Kubeconfig {
  if ((root.text("kind") ?? "Config") !== "Config") {
    throw root.invalid("its kind is not Config, so it is not a kubeconfig");
  }
  return {
    origin: root.place,
    currentContext: root.text("current-context"),
    clusters: entriesOf(root, "cluster"),
    users: entriesOf(root, "user"),
    contexts: entriesOf(root, "context"),
  };
}

function entriesOf(root: Section, noun: string): Map<string, Section> {
  const entries = new Map<string, Section>();
  for (const item of root.sections(`${noun}s`)) {
    const name = item.text("name") ?? "";
    if (entries.has(name)) throw root.invalid(`two ${noun}s are named "${name}"; rename one`);
    entries.set(name, item.section(noun, `${noun} "${name}" of ${root.place}`));
  }
  return entries;
}

/** The first file to define a name supplies the whole entry. */
export function mergeKubeconfigs(configs: readonly Kubeconfig[]): Kubeconfig {
  const merge = (key: "clusters" | "users" | "contexts"): Map<string, Section> =>
    new Map(configs.toReversed().flatMap((config) => [...config[key]]));
  return {
    origin: configs.map((config) => config.origin).join(" and "),
    currentContext: configs.find((config) => config.currentContext)?.currentContext,
    clusters: merge("clusters"),
    users: merge("users"),
    contexts: merge("contexts"),
  };
}
