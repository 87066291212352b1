import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { unescape } from "node:querystring";
import {
  CALL_OPTIONS,
  callback,
  type CallOptions,
  didYouMean,
  isRecord,
  type KubeObject,
  KubewrightError,
  matching,
  nonEmptyString,
  optionError,
  parseOptions,
  type Parser,
  required,
  shape,
  string,
  type Table,
  untilAborted,
  withDeadline,
} from "../core/internal.js";
import {
  DECRYPT_OPTIONS,
  type DecryptOptions,
  isArchive,
  MAX_TEXT_MIB,
  MIB,
  readBundle,
  type RemoteFile,
  textOfFile,
} from "../manifest/internal.js";
import { download, isDenied } from "./transport/download.js";

/** A file of manifests on a server. */
export interface ManifestUrl {
  /** An https URL. A login in it is sent to that server alone. */
  readonly url: string;
  /** The SHA-256 of the file, as `sha256:` and 64 hex digits. Any other content is refused. */
  readonly digest?: string;
  /** PEM text of an authority to trust, besides the system's. */
  readonly certificateAuthority?: string;
}

/** A file, a folder, a glob or an https URL. */
export type ManifestSource = string | ManifestUrl;

/** Options of `readManifests`. */
export interface ReadOptions extends CallOptions, DecryptOptions {
  /** What relative paths start from. The default is the working directory. */
  readonly cwd?: string;
  /** Hears of what is odd but not wrong, such as a repeated key. */
  readonly onWarning?: (message: string) => void;
}

const READ_OPTIONS: Table<ReadOptions> = {
  ...CALL_OPTIONS,
  ...DECRYPT_OPTIONS,
  cwd: nonEmptyString,
  onWarning: callback(),
};

const READ_HINTS: Readonly<Record<string, string>> = {
  recursive: "A folder is always read with its subfolders. For one level, pass folder/*.yaml.",
  namespace: "Pass namespace to apply.",
  timeout: didYouMean("timeoutMs"),
  digest: "Pass { url, digest } in place of the URL.",
  certificateAuthority: "Pass { url, certificateAuthority } in place of the URL.",
};

const HTTPS = /^https:\/\//i;
const WEB_PAGE = /^\s*<(?:!doctype html|html)/i;

const httpsUrl: Parser<string> = (value, name) => {
  const url = string(value, name);
  if (HTTPS.test(url) && URL.canParse(url)) return url;
  throw optionError(`${name} must be a valid https URL.`);
};

const manifestUrl = shape<ManifestUrl>({
  url: required(httpsUrl),
  digest: matching(/^sha256:[\da-f]{64}$/, '"sha256:" and 64 lower-case hex digits'),
  certificateAuthority: matching(/-----BEGIN/, "the PEM text that its file holds"),
});

/**
 * One source or a list of them.
 * @internal
 */
export const manifestSources: Parser<readonly ManifestSource[]> = (value, name) => {
  const list: unknown[] = [value].flat();
  // An empty path is usually an unset variable, and would mean the whole working directory.
  const isSource = (item: unknown): boolean =>
    typeof item === "string" ? item !== "" : isRecord(item) && "url" in item;
  if (list.length === 0 || !list.every(isSource)) {
    throw optionError(
      `${name} takes one or more paths or globs, each a string that is not empty, or https URLs.`,
    );
  }
  return list.map((item) => {
    if (typeof item !== "string") return manifestUrl(item, name);
    if (!item.includes("\n")) return item;
    // Errors name paths, and a manifest may be a Secret.
    throw optionError(
      `${name} takes paths, but was given lines of text. For text, use parseManifests.`,
    );
  });
};

/**
 * Reads files, folders, globs and https URLs, in the order given. A folder stands for every
 * `.yaml`, `.yml` and `.json` file under it, sorted by name. Each object remembers its file and line.
 *
 * @throws `ManifestError`, which lists every problem in every file.
 */
export async function readManifests(
  sources: ManifestSource | readonly ManifestSource[],
  options: ReadOptions = {},
): Promise<KubeObject[]> {
  const {
    cwd = "",
    onWarning,
    decrypt,
    ...call
  } = parseOptions("readManifests", options, READ_OPTIONS, { hints: READ_HINTS });
  const list = manifestSources(sources, "readManifests").map((source) => {
    if (typeof source !== "string") return remoteFile(source);
    const isFile = HTTPS.test(source) && !isArchive(source);
    return isFile ? remoteFile({ url: httpsUrl(source, "A URL of readManifests") }) : source;
  });
  const bundle = await withDeadline(call, (signal) =>
    untilAborted(readBundle(list, { cwd: resolve(cwd), decrypt, signal }), signal),
  );
  return bundle.finish((message) => onWarning?.(message));
}

/** Any part of a URL but the host may hold a token, so only a file's name is shown beside it. */
function remoteFile(source: ManifestUrl): RemoteFile {
  const url = new URL(source.url);
  const [file = ""] = /\/[\w.-]+\.(?:ya?ml|json)$/i.exec(url.pathname) ?? [];
  return {
    name: url.origin + (url.pathname === file ? file : `/…${file}`),
    read: async (signal) => textOfFile(await fetchFile(url, source, signal)),
  };
}

async function fetchFile(
  url: URL,
  { digest, certificateAuthority }: ManifestUrl,
  signal: AbortSignal,
): Promise<Buffer> {
  const login = url.username && `${unescape(url.username)}:${unescape(url.password)}`;
  const header = login ? `Basic ${Buffer.from(login).toString("base64")}` : undefined;
  const { status, body } = await download({
    url,
    authorize: ({ origin }) => Promise.resolve(origin === url.origin ? header : undefined),
    compress: true,
    maxBytes: MAX_TEXT_MIB * MIB,
    certificateAuthority,
    signal,
  }).catch((error: unknown) => {
    if (!(error instanceof KubewrightError)) throw error;
    // A redirect's path may hold a token too.
    throw new Error(error.message.replace(/(https:\/\/[^/\s]+)\/\S*?(?=:? )/g, "$1"));
  });
  if (status !== 200) {
    const advice = isDenied(status) ? ", and its login, as in https://user:token@host/" : "";
    throw new Error(`The server answered HTTP ${status}. Check the address${advice}.`);
  }
  if (WEB_PAGE.test(body.toString("utf8", 0, 256))) {
    throw new Error("The server sent a web page. Give the address of the raw file.");
  }
  const found = `sha256:${createHash("sha256").update(body).digest("hex")}`;
  if (found !== (digest ?? found)) {
    throw new Error(`Its digest is ${found}, not ${digest}. Review the file before you accept it.`);
  }
  if (body.length === 0) throw new Error("The server sent an empty file. Check the address.");
  return body;
}
