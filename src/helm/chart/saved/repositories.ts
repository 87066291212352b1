// The repositories that `helm repo add` saved.
import { readFile } from "node:fs/promises";
import {
  asRecord,
  hasCode,
  isRecord,
  nearSpellings,
  optionError,
  printable,
} from "../../../core/internal.js";
import { listAt, parseYaml } from "../../../manifest/internal.js";
import { type ChartCredentials, type ChartDownloadOptions, isAddress } from "../source.js";
import { badSettings, readSettings, repositoriesFile, textIn } from "./files.js";

export interface SavedRepository {
  readonly name: string;
  readonly url: string;
  readonly credentials: ChartCredentials | undefined;
  /** The user lets the login go to any host that the index links to. */
  readonly passCredentialsAll: boolean;
  readonly insecureSkipTlsVerify: boolean;
  readonly caFile: string | undefined;
  readonly certFile: string | undefined;
  readonly keyFile: string | undefined;
}

async function readRepositories(): Promise<SavedRepository[]> {
  const parse = (text: string): unknown => parseYaml(text, { numbersAsText: true })[0];
  const settings = await readSettings(repositoriesFile(), parse);
  return listAt(settings, "repositories")
    .filter(isRecord)
    .map((entry) => {
      const [username, password = ""] = [textIn(entry, "username"), textIn(entry, "password")];
      return {
        name: textIn(entry, "name") ?? "",
        url: textIn(entry, "url") ?? "",
        credentials: username === undefined ? undefined : { username, password },
        passCredentialsAll: entry.pass_credentials_all === true,
        insecureSkipTlsVerify: entry.insecure_skip_tls_verify === true,
        caFile: textIn(entry, "caFile"),
        certFile: textIn(entry, "certFile"),
        keyFile: textIn(entry, "keyFile"),
      };
    });
}

export async function findRepository(name: string): Promise<SavedRepository | undefined> {
  return (await readRepositories()).find((repository) => repository.name === name);
}

/** Throws unless Helm knows the name, and the repository is one that can be downloaded from. */
export async function repositoryCalled(name: string): Promise<SavedRepository> {
  const repositories = await readRepositories();
  const found = repositories.find((repository) => repository.name === name);
  if (found && isAddress(found.url)) return found;
  const [near] = nearSpellings(
    name,
    repositories.map((repository) => repository.name),
  );
  const advice = near ? `Did you mean ${near}?` : "Run helm repo add, or give its https:// URL.";
  const message = found
    ? `Helm's repository ${name} needs a plugin. Use helm pull, or an https:// or oci:// URL.`
    : `Helm has no repository called ${name} in ${repositoriesFile()}. ${advice}`;
  throw optionError(printable(message));
}

/**
 * The innermost repository that holds this address. A public chart needs none, so a file that
 * cannot be read is only a warning.
 */
export async function repositoryAt(
  url: URL,
  onWarning: ((message: string) => void) | undefined,
): Promise<SavedRepository | undefined> {
  const repositories = await readRepositories().catch((error: unknown) => {
    if (!hasCode(error, "CREDENTIALS_FAILED")) throw error;
    onWarning?.(`Helm's saved repositories are not used. ${error.message}`);
    return [];
  });
  return repositories
    .filter((repository) => isAddress(repository.url))
    .map((repository) => ({ repository, prefix: asFolder(new URL(repository.url)) }))
    .filter(({ prefix }) => asFolder(url).startsWith(prefix))
    .sort((a, b) => b.prefix.length - a.prefix.length)[0]?.repository;
}

function asFolder({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname.endsWith("/") ? pathname : `${pathname}/`}`;
}

export interface ServerOptions extends ChartDownloadOptions {
  readonly insecureSkipTlsVerify?: boolean;
}

/** The options, with the repository's TLS settings for those that they leave out. */
export async function withSavedTls(
  options: ChartDownloadOptions,
  { name, caFile, certFile, keyFile, insecureSkipTlsVerify }: SavedRepository,
): Promise<ServerOptions> {
  const read = (file: string): Promise<string> =>
    readFile(file, "utf8").catch((error: unknown) => {
      const reason = String(asRecord(error).code);
      const problem = `names ${file} for the repository ${name}, which cannot be read (${reason})`;
      throw badSettings(repositoriesFile(), problem);
    });
  return {
    ...options,
    // A caller who brings an authority or a login counts on the server being checked.
    insecureSkipTlsVerify:
      insecureSkipTlsVerify && !options.certificateAuthority && !options.credentials,
    certificateAuthority: options.certificateAuthority ?? (caFile && (await read(caFile))),
    clientCertificate:
      options.clientCertificate ??
      (certFile && keyFile ? { cert: await read(certFile), key: await read(keyFile) } : undefined),
  };
}
