import { KubewrightError } from "../../../core/error.js";
import { printable } from "../../../core/text.js";
import type { ChartDownloadOptions, RepositoryChart, UrlChart } from "../source.js";
import { isDigest } from "./digest.js";
import { describeUrl } from "./http.js";
import { findInRegistry } from "./registry.js";
import { archiveAt, findInRepository, type Offer } from "./repository.js";
import { Session } from "./session.js";

/** Where a chart is. Making one sends no request. */
export interface Location {
  /** For messages. */
  readonly where: string;
  /** With a version, it tells this chart from every other. It may hold a secret. */
  readonly identity: string;
  /** A version, a range or a manifest's digest. */
  readonly wanted?: string | undefined;
  find(): Promise<Offer>;
}

const OCI_PATH = /^\/([a-z\d][a-z\d._-]*(?:\/[a-z\d][a-z\d._-]*)*)(?::([\w.+-]+))?(?:@(.*))?$/;

export function locate(source: RepositoryChart | UrlChart, signal: AbortSignal): Location {
  checkOptions(source);
  if ("url" in source) {
    const url = parseAddress(source.url, "A chart's url");
    if (url.protocol === "oci:") return inRegistry(url, undefined, source, signal);
    const find = (): Promise<Offer> =>
      Promise.resolve(archiveAt(new Session(url, source, signal), url));
    return { where: describeUrl(url), identity: url.href, find };
  }
  const url = parseAddress(source.repository, "A chart's repository");
  const { name } = source;
  const wanted = source.version?.trim() || undefined;
  if (!name) throw invalid("A chart in a repository needs a name.");
  url.pathname = url.pathname.replace(/\/+$/, "");
  if (url.protocol === "oci:") {
    url.pathname += `/${name}`;
    return inRegistry(url, wanted, source, signal);
  }
  // The login is for the repository, and not for a registry that its index points to.
  const { credentials, ...anonymous } = source;
  const followOci = (address: string, version: string): Promise<Offer> => {
    const target = parseAddress(address, "A link in the repository's index");
    const isTrusted = typeof credentials === "function" || target.host === url.host;
    return inRegistry(target, version, isTrusted ? source : anonymous, signal).find();
  };
  return {
    where: `${describeUrl(url).replace(/\/$/, "")}/${printable(name)}`,
    identity: `${url.origin}${url.pathname} ${name}`,
    wanted,
    find: () => findInRepository(new Session(url, source, signal), name, wanted, followOci),
  };
}

function inRegistry(
  url: URL,
  wanted: string | undefined,
  options: ChartDownloadOptions,
  signal: AbortSignal,
): Location {
  const [, path, tag, pinned] = OCI_PATH.exec(url.pathname) ?? [];
  const isByDigest = wanted?.startsWith("sha256:");
  const [version, manifestDigest] = isByDigest ? [tag, wanted] : [tag ?? wanted, pinned];
  // Docker Hub's registry is not at the name that people use for it.
  const host = url.host === "docker.io" ? "registry-1.docker.io" : url.host;
  const address = `${options.plainHttp ? "http" : "https"}://${host}`;
  if (
    !path ||
    !URL.canParse(address) ||
    (manifestDigest !== undefined && !isDigest(manifestDigest))
  ) {
    throw invalid(
      `${describeUrl(url)} is not the address of a chart. Write oci://host/path/name in lower ` +
        "case, with an optional :tag or @sha256:digest.",
    );
  }
  const home = Object.assign(new URL(address), { username: url.username, password: url.password });
  return {
    where: `oci://${url.host}/${path}`,
    identity: `oci ${home.origin}/${path}`,
    wanted: manifestDigest ?? version,
    find: () =>
      findInRegistry(new Session(home, options, signal), { path, version, manifestDigest }),
  };
}

/** The text is never quoted, since it may hold a password. */
function parseAddress(text: string | undefined, what: string): URL {
  if (text && /^(https?|oci):\/\/[^/]/i.test(text) && URL.canParse(text)) return new URL(text);
  throw invalid(`${what} must be a URL that starts with https://, http:// or oci://.`);
}

function checkOptions(source: RepositoryChart | UrlChart): void {
  for (const [key, value] of Object.entries(source)) {
    const isText = ["url", "repository", "name", "version", "certificateAuthority"].includes(key);
    if (isText && value !== undefined && typeof value !== "string") {
      throw invalid(`A chart's ${key} must be a string.`);
    }
  }
  if (source.cacheDir && typeof source.cacheDir !== "string") {
    throw invalid("A chart's cacheDir must be a path or false. Leave it out for the usual folder.");
  }
  if ("username" in source || "password" in source) {
    throw invalid("Give a chart's login as credentials: { username, password }.");
  }
  if (source.digest !== undefined && !isDigest(source.digest)) {
    throw invalid('A chart\'s digest must be "sha256:" and 64 lower-case hex digits.');
  }
  if (source.certificateAuthority?.includes("-----BEGIN") === false) {
    throw invalid(
      "A chart's certificateAuthority must be PEM text. If it is a path, read the file.",
    );
  }
}

function invalid(message: string): KubewrightError {
  return new KubewrightError("INVALID_OPTION", message);
}
