import { inspect } from "node:util";

/** Where a cluster is, and how to be let in. All that the transport needs from a configuration. */
export interface Connection {
  /** The URL as it was written, with `https://` before a bare host. It may carry a path prefix. */
  readonly server: string;
  /** Absent when the configuration is not a kubeconfig. */
  readonly contextName?: string;
  readonly clusterName?: string;
  /** The context's or the pod's namespace. */
  readonly namespace?: string;
  /** PEM. Absent means the system's roots. */
  readonly certificateAuthority?: string;
  readonly insecureSkipTlsVerify: boolean;
  readonly tlsServerName?: string;
  /** From `proxy-url`, or else from the proxy variables. */
  readonly proxy?: URL;
  /** Impersonation, sent with every request. Names are in lower case. */
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly credentials: CredentialSource;
  /** What the user should hear about this configuration, once, as warning events. */
  readonly warnings?: readonly string[];
}

export interface Credentials {
  /** The value of the Authorization header. */
  readonly authorization?: string;
  /** PEM. A change needs new connections. */
  readonly clientCertificate?: { readonly cert: string; readonly key: string };
}

export interface CredentialSource {
  /** Cheap while the credentials are valid. Concurrent callers share one renewal. */
  current(signal: AbortSignal): Promise<Credentials>;
  /** Reports a 401, so that `current` renews these credentials unless it already has. */
  reject(credentials: Credentials): void;
  /** Ends a plugin that is still running. */
  close(): void;
}

/** Makes a value that holds secrets show as `label` when it is logged or serialised. */
export function conceal<T extends object>(value: T, label: string): T {
  const show = { value: () => label };
  return Object.defineProperties(value, { [inspect.custom]: show, toJSON: show });
}
