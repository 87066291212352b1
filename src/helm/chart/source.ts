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
  wrongType,
} from "../../core/internal.js";
import type { Chart } from "./chart.js";

/** A login for a repository or a registry, or a bearer token. */
export type ChartCredentials =
  { readonly username: string; readonly password: string } | { readonly token: string };

/** How to reach the server that holds a chart. */
export interface ChartDownloadOptions {
  /**
   * A login is sent only to the scheme, host and port that the chart's address names, and to the
   * token service that a registry names. A function is asked once, and only about that host.
   */
  readonly credentials?:
    | ChartCredentials
    | ((request: {
        /** With the port, if the address has one. */
        readonly host: string;
        readonly signal: AbortSignal;
      }) => Promise<ChartCredentials | undefined> | ChartCredentials | undefined);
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
  /** Such as `https://helm.cilium.io` or `oci://registry.example.com/charts`. */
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

/** The path of a folder or an archive, a URL, a chart in a repository, or a loaded chart. */
export type ChartSource = string | RepositoryChart | UrlChart | Chart;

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

type CredentialsOption = NonNullable<ChartDownloadOptions["credentials"]>;

const DOWNLOAD_OPTIONS: Table<ChartDownloadOptions> = {
  credentials: (value, name) =>
    typeof value === "function" ? (value as CredentialsOption) : chartCredentials(value, name),
  certificateAuthority: textWhere(
    (text) => text.includes("-----BEGIN"),
    "PEM text. If it is a path, read the file",
  ),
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
  path: "Give a path as the chart itself, in a string.",
};

/**
 * Whether the text is a URL that a chart can be downloaded from.
 * @internal
 */
export function isAddress(text: string): boolean {
  return /^(https?|oci):\/\/[^/]/i.test(text) && URL.canParse(text);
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
    repository: required(address),
    name: required(nonEmptyString),
    version: textWhere((text) => text !== "", "a version or a range"),
  },
  { hints: { ...DOWNLOAD_HINTS, chart: didYouMean("name"), tag: didYouMean("version") } },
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
