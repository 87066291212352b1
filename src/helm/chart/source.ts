import type { Chart } from "./chart.js";

/** A login for a repository or a registry, or a bearer token. */
export type ChartCredentials =
  { readonly username: string; readonly password: string } | { readonly token: string };

/** How to reach the server that holds a chart. */
export interface ChartDownloadOptions {
  /**
   * A login is sent only to the scheme, host and port that the chart's address names, and to the
   * token service that a registry names. A function is asked about each host before the first
   * request to it, redirects included, and answers `undefined` for those it has no login for.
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
