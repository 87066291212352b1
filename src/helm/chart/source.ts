import {
  boolean,
  didYouMean,
  invalidOption,
  isRecord,
  matching,
  nonEmptyString,
  optionError,
  type Parser,
  required,
  shape,
  string,
  type Table,
  without,
  wrongType,
} from "../../core/internal.js";
import type { Chart } from "./chart.js";

/** A login for a repository or a registry, or a bearer token. */
export type ChartCredentials =
  { readonly username: string; readonly password: string } | { readonly token: string };

/** A client's certificate and its private key, for a server that asks for one. */
export interface ChartClientCertificate {
  /** PEM text, with any intermediate certificates after it. */
  readonly cert: string;
  /** PEM text, not encrypted. */
  readonly key: string;
}

/** Gives the login for one host, or `undefined` to use the one that Helm or Docker saved. */
export type ChartCredentialsProvider = (request: {
  /** With the port, if the address has one. */
  readonly host: string;
  readonly signal: AbortSignal;
}) => Promise<ChartCredentials | undefined> | ChartCredentials | undefined;

/** How to reach the server that holds a chart. */
export interface ChartDownloadOptions {
  /**
   * A login is sent only to the scheme, host and port that the chart's address names, and to the
   * token service that a registry names. A function is asked once, and only about that host.
   * The default is the login that Helm or Docker saved for it.
   */
  readonly credentials?: ChartCredentials | ChartCredentialsProvider;
  /** Shown only to servers that may get the login. */
  readonly clientCertificate?: ChartClientCertificate;
  /** PEM text of the authorities to trust, besides Node's own. */
  readonly certificateAuthority?: string;
  /** Speak to an `oci://` registry without TLS. */
  readonly plainHttp?: boolean;
  /** The SHA-256 of the chart's archive, as `sha256:` and 64 hex digits. Any other is refused. */
  readonly digest?: string;
  /**
   * Where downloads are kept, or `false` to keep none. The default is `KUBEWRIGHT_CACHE_DIR`, or
   * else `kubewright` in `XDG_CACHE_HOME` or in `~/.cache`.
   */
  readonly cacheDir?: string | false;
}

/** A chart in an HTTP repository or an OCI registry. */
export interface RepositoryChart extends ChartDownloadOptions {
  /**
   * Such as `https://helm.cilium.io` or `oci://registry.example.com/charts`, or the name that
   * `helm repo add` gave it.
   */
  readonly repository: string;
  /** The chart's name. */
  readonly name: string;
  /** A version, or a range such as `^1.2`. The default is the newest that is not a prerelease. */
  readonly version?: string;
}

/** A chart at one address. */
export interface UrlChart extends ChartDownloadOptions {
  /** The URL of an archive, or `oci://host/path/name` with an optional `:tag` or `@sha256:...`. */
  readonly url: string;
}

/** A chart on disk, with how to reach the servers that hold its missing dependencies. */
export interface LocalChart extends Omit<ChartDownloadOptions, "credentials" | "digest"> {
  /** A folder or an archive. */
  readonly path: string;
  /** Asked about the host of each dependency. One fixed login would go to them all. */
  readonly credentials?: ChartCredentialsProvider;
}

/**
 * The path of a folder or an archive, a URL, `repo/chart` as Helm knows it, a chart in a
 * repository, or a loaded chart.
 */
export type ChartSource = string | RepositoryChart | UrlChart | LocalChart | Chart;

/**
 * What an HTTP header can carry.
 * @internal
 */
export function isToken(token: unknown): token is string {
  return typeof token === "string" && /^[!-~]+$/.test(token);
}

/** For text that may be secret, which a message must not quote. */
function textWhere(holds: (text: string) => boolean, expected: string): Parser<string> {
  return (value, name) => {
    const text = nonEmptyString(value, name).trim();
    if (holds(text)) return text;
    throw optionError(`The option ${name} must be ${expected}.`);
  };
}

const token = shape<{ readonly token: string }>(
  { token: required(textWhere(isToken, "printable ASCII with no spaces")) },
  { hints: hintFor(["username", "password"], "Give { username, password } or { token }.") },
);

const login = shape<{ readonly username: string; readonly password: string }>({
  username: required(string),
  password: required(string),
});

/** @internal */
export const chartCredentials: Parser<ChartCredentials> = (value, name) =>
  isRecord(value) && value.token !== undefined ? token(value, name) : login(value, name);

const pem = textWhere(
  (text) => text.includes("-----BEGIN"),
  "PEM text. If it is a path, read the file",
);

const DOWNLOAD_OPTIONS: Table<ChartDownloadOptions> = {
  credentials: (value, name) =>
    typeof value === "function"
      ? (value as ChartCredentialsProvider)
      : chartCredentials(value, name),
  clientCertificate: shape<ChartClientCertificate>({ cert: required(pem), key: required(pem) }),
  certificateAuthority: pem,
  plainHttp: boolean,
  digest: matching(/^sha256:[\da-f]{64}$/, '"sha256:" and 64 lower-case hex digits'),
  cacheDir: (value, name) => {
    if (value === false) return false;
    if (typeof value !== "string") throw invalidOption(name, value, "a path or false");
    return nonEmptyString(value, name);
  },
};

const DOWNLOAD_HINTS = {
  ...hintFor(["username", "password"], "Give a login as credentials: { username, password }."),
  ...hintFor(["ca", "caFile"], didYouMean("certificateAuthority")),
  token: "Give a token as credentials: { token }.",
  ...hintFor(["cert", "key", "certFile", "keyFile"], "Give clientCertificate: { cert, key }."),
};

/**
 * Whether the text is a URL that a chart can be downloaded from.
 * @internal
 */
export function isAddress(text: string): boolean {
  return /^(https?|oci):\/\/[^/]/i.test(text) && URL.canParse(text);
}

/**
 * The name in `@name`, `alias:name` or `name`, which stand for a repository that Helm saved.
 * @internal
 */
export function repositoryName(text: string): string | undefined {
  return (/^(?:@|alias:)(.+)/.exec(text) ?? /^([^/:@]+)$/.exec(text))?.[1];
}

const address = textWhere(isAddress, "a URL that starts with https://, http:// or oci://");

const urlChart = shape<UrlChart>(
  { ...DOWNLOAD_OPTIONS, url: required(address) },
  {
    hints: {
      ...DOWNLOAD_HINTS,
      ...hintFor(
        ["repository", "name", "version"],
        "A url names one chart. To choose from a repository, give { repository, name, version }.",
      ),
    },
  },
);

const repositoryChart = shape<RepositoryChart>(
  {
    ...DOWNLOAD_OPTIONS,
    repository: required(
      textWhere(
        (text) => isAddress(text) || repositoryName(text) !== undefined,
        "a URL that starts with https://, http:// or oci://, or a name from helm repo add",
      ),
    ),
    name: required(nonEmptyString),
    version: textWhere((text) => text !== "", "a version or a range"),
  },
  { hints: { ...DOWNLOAD_HINTS, chart: didYouMean("name"), tag: didYouMean("version") } },
);

const localChart = shape<LocalChart>(
  {
    ...without(DOWNLOAD_OPTIONS, "digest"),
    path: required(nonEmptyString),
    credentials: (value, name) => {
      if (typeof value === "function") return value as ChartCredentialsProvider;
      throw wrongType(name, value, "a function of the host, so that no other host gets the login");
    },
  },
  { hints: DOWNLOAD_HINTS },
);

/** @internal */
export const chartSource: Parser<ChartSource> = (value, name) => {
  if (typeof value === "string") {
    return isUrl(value) ? address(value, name) : nonEmptyString(value, name);
  }
  if (!isRecord(value)) {
    const forms = "a path, a URL, { repository, name, version } or what loadChart returned";
    throw wrongType(name, value, forms);
  }
  if (isLoaded(value)) return value;
  if (value.path !== undefined) return localChart(value, name);
  return value.url === undefined ? repositoryChart(value, name) : urlChart(value, name);
};

/**
 * For a call that takes a chart: keys that belong inside it, where helm has flags beside it.
 * @internal
 */
export const CHART_HINTS: Readonly<Record<string, string>> = {
  ...hintFor(
    ["version", "chartVersion", "repository", "repo"],
    "It belongs in the chart: { repository, name, version }.",
  ),
  ...hintFor(Object.keys(DOWNLOAD_OPTIONS), "It belongs in the chart, beside repository or url."),
  ...hintFor(["username", "password"], "Give a login as the chart's credentials."),
};

/**
 * Tells a URL, of whatever scheme, from a path.
 * @internal
 */
export function isUrl(source: string): boolean {
  return /^[a-z][a-z\d+]*:\/\//i.test(source);
}

/** @internal */
export function isLoaded(source: object): source is Chart {
  return "metadata" in source && "templates" in source && Array.isArray(source.templates);
}

function hintFor(keys: readonly string[], hint: string): Record<string, string> {
  return Object.fromEntries(keys.map((key) => [key, hint]));
}
