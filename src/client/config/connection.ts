import type { CredentialCache } from "./credentials.js";

import { inspect } from "node:util";

/** A cluster's address, TLS settings and credentials: all that the transport needs. */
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
  readonly credentials: CredentialCache;
  /** Emitted as warning events, once. */
  readonly warnings?: readonly string[];
}

export interface Credentials {
  /** The value of the Authorization header. */
  readonly authorization?: string;
  /** PEM. A change needs new connections. */
  readonly clientCertificate?: { readonly cert: string; readonly key: string };
}

/** Makes a value that holds secrets show as `label` when it is logged or serialised. */
export function conceal<T extends object>(value: T, label: string): T {
  const show = { value: () => label };
  return Object.defineProperties(value, { [inspect.custom]: show, toJSON: show });
}
