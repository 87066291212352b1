import {
  anyValues,
  asGiven,
  isRecord,
  KubewrightError,
  listOf,
  mapOf,
  type Parser,
  required,
  shape,
  string,
  type Table,
} from "../../core/internal.js";

/** Which cluster to use, and as whom. With no source, the configuration is found as kubectl does. */
export interface ConnectionOptions {
  /**
   * The configuration itself, or a function that supplies it on first use. If this key is present,
   * no other cluster is ever used in its place: `undefined` and `""` are errors.
   */
  readonly kubeconfig?: KubeconfigSource | KubeconfigProvider;
  /** One kubeconfig file, which need not exist until first use. `undefined` and `""` are errors. */
  readonly kubeconfigPath?: string;
  /**
   * The context to use in place of the current one. `undefined` is an error unless the source is
   * explicit and holds only one cluster.
   */
  readonly context?: string;
  /** Whom to act as. Replaces any impersonation that the kubeconfig asks for. */
  readonly impersonate?: Impersonation;
}

/** Kubeconfig text (YAML or JSON), a client-node `KubeConfig`, or a server and its credentials. */
export type KubeconfigSource = string | ClientNodeKubeConfig | ServerConfig;

/**
 * Supplies the configuration on first use, again after it fails, and again when the server refuses
 * a token or certificate that it supplied.
 */
export type KubeconfigProvider = (options: {
  /** Aborts when the result is no longer wanted. */
  readonly signal: AbortSignal;
}) => KubeconfigSource | KubeconfigLocation | PromiseLike<KubeconfigSource | KubeconfigLocation>;

/** How a {@link KubeconfigProvider} names a file. */
export interface KubeconfigLocation {
  /** The path of one kubeconfig file. */
  readonly kubeconfigPath: string;
}

/** A `KubeConfig` of `@kubernetes/client-node` 1.4 or 2.x. It is read, never changed. */
export interface ClientNodeKubeConfig {
  /** Its clusters. */
  getClusters(): readonly object[];
  /** Its users. */
  getUsers(): readonly object[];
  /** Its contexts. */
  getContexts(): readonly object[];
  /** The name of its current context. */
  getCurrentContext(): string;
}

/** A cluster as a cloud provider's API describes it, with no kubeconfig. */
export interface ServerConfig {
  /** The API server's URL. A bare host means https. */
  readonly server: string;
  /** The authority that signed the server's certificate, as PEM or base64 of PEM. */
  readonly certificateAuthorityData?: string;
  /** Accepts any server certificate, which lets anyone on the path read the credentials. */
  readonly insecureSkipTlsVerify?: boolean;
  /** The name to expect in the server's certificate, if it is not the URL's host. */
  readonly tlsServerName?: string;
  /** A proxy, which outranks the proxy variables. */
  readonly proxyUrl?: string;
  /** The namespace of objects that name none. */
  readonly namespace?: string;
  /** A bearer token. */
  readonly token?: string;
  /** A file that holds a bearer token. It is read again every minute, and after a 401. */
  readonly tokenFile?: string;
  /** A client certificate, as PEM or base64 of PEM. */
  readonly clientCertificateData?: string;
  /** The client certificate's key, as PEM or base64 of PEM. */
  readonly clientKeyData?: string;
  /** The user name for basic authentication. */
  readonly username?: string;
  /** The password for basic authentication. */
  readonly password?: string;
  /** A program that prints credentials. */
  readonly exec?: ExecPlugin;
}

/** A credential plugin, such as `aws eks get-token`. */
export interface ExecPlugin {
  /** A path, or a name on PATH. It runs without a shell. */
  readonly command: string;
  /** Its arguments. */
  readonly args?: readonly string[];
  /** Added to this process's environment: a map, or a list as in a kubeconfig. */
  readonly env?:
    Readonly<Record<string, string>> | readonly Readonly<Record<"name" | "value", string>>[];
  /** The protocol's version. The default is `client.authentication.k8s.io/v1beta1`. */
  readonly apiVersion?: string;
  /** Whether it may use the terminal. The default is `IfAvailable`. */
  readonly interactiveMode?: "Never" | "IfAvailable" | "Always";
  /** Tells it the server's address and authority, in `KUBERNETES_EXEC_INFO`. */
  readonly provideClusterInfo?: boolean;
  /** Shown when the command is not installed. */
  readonly installHint?: string;
}

/** An identity to act as. The real user needs the `impersonate` verb for each part of it. */
export interface Impersonation {
  /** A user name, or `system:serviceaccount:NAMESPACE:NAME`. */
  readonly user: string;
  /** The user's UID. */
  readonly uid?: string;
  /** The user's groups. */
  readonly groups?: readonly string[];
  /** Further attributes, such as scopes. */
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

const execPlugin = shape<Partial<ExecPlugin>>({
  command: asGiven(),
  args: asGiven(),
  env: asGiven(),
  apiVersion: asGiven(),
  interactiveMode: asGiven(),
  provideClusterInfo: asGiven(),
  installHint: asGiven(),
}) as Parser<ExecPlugin>;

export const KUBECONFIG_NAMES: Record<keyof ServerConfig, string> = {
  server: "server",
  certificateAuthorityData: "certificate-authority-data",
  insecureSkipTlsVerify: "insecure-skip-tls-verify",
  tlsServerName: "tls-server-name",
  proxyUrl: "proxy-url",
  namespace: "namespace",
  token: "token",
  tokenFile: "tokenFile",
  clientCertificateData: "client-certificate-data",
  clientKeyData: "client-key-data",
  username: "username",
  password: "password",
  exec: "exec",
};

/** The values are checked where a kubeconfig's are, on first use. */
export const serverConfig: Parser<Partial<ServerConfig>> = shape<object>(
  { ...anyValues(Object.keys(KUBECONFIG_NAMES)), exec: execPlugin },
  { hints: { ca: "Did you mean certificateAuthorityData?" } },
);

export const CONNECTION_OPTIONS: Table<ConnectionOptions> = {
  kubeconfig(value, name) {
    if (isRecord(value) && "server" in value) serverConfig(value, name);
    return value as KubeconfigSource;
  },
  kubeconfigPath: asGiven(),
  context: asGiven(),
  impersonate: shape<Impersonation>({
    user: required(string),
    uid: string,
    groups: listOf(string),
    extra: mapOf(listOf(string)),
  }),
};

const SOURCES = ["kubeconfig", "kubeconfigPath"] as const;

/** Refuses empty options, which would otherwise select whichever cluster is current. */
export function checkOptions(options: ConnectionOptions): void {
  const given = SOURCES.filter((key) => options[key] !== undefined);
  if (given.length > 1) throw refusal("Pass either kubeconfig or kubeconfigPath, not both.");

  for (const key of [...SOURCES, "context"] as const) {
    const value: unknown = options[key];
    const isBlank = value === null || (typeof value === "string" && value.trim() === "");
    const isUnset = value === undefined && key in options && given.length === 0;
    if (isBlank || isUnset) {
      throw refusal(
        `The ${key} option is ${isUnset ? "undefined" : "empty"}, which usually means an unset ` +
          "variable. Give it a value, or leave the key out to use the default.",
      );
    }
  }
  if (options.context !== undefined && typeof options.context !== "string") {
    throw refusal("The context option must be the name of a context.");
  }
}

function refusal(message: string): KubewrightError {
  return new KubewrightError("INVALID_KUBECONFIG", message);
}
