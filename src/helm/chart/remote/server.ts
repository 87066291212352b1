import { unescape } from "node:querystring";
import { createSecureContext } from "node:tls";
import {
  download,
  type Download,
  downloadFailed,
  type Reply,
  type ServerTls,
} from "../../../client/internal.js";
import {
  abortError,
  KubewrightError,
  messageOf,
  printable,
  untilAborted,
} from "../../../core/internal.js";
import { type SavedRepository, type ServerOptions, withSavedTls } from "../saved/repositories.js";
import { chartCredentials, type ChartCredentials, type ChartDownloadOptions } from "../source.js";

/** What the downloads of one chart and its dependencies share. */
export interface Session {
  readonly signal: AbortSignal;
  readonly onWarning: ((message: string) => void) | undefined;
  readonly replies: Map<string, Promise<Reply>>;
}

export interface Request
  extends
    Pick<Download, "url" | "accept" | "compress" | "form" | "maxBytes">,
    Partial<Pick<Download, "authorize">> {
  /** An origin besides the server's own that may see the client certificate. */
  readonly alsoTrusted?: string | undefined;
}

/** The requests for one chart. It decides which of them carry the user's credentials. */
export class ChartServer {
  /** The address that the user gave. */
  readonly baseUrl: URL;
  readonly #options: ServerOptions;
  readonly #session: Session;
  readonly #saved: SavedRepository | undefined;
  #credentials: Promise<ChartCredentials | undefined> | undefined;

  /** What Helm saved for the repository fills in what the options leave out. */
  static async open(
    baseUrl: URL,
    given: ChartDownloadOptions,
    session: Session,
    saved?: SavedRepository,
  ): Promise<ChartServer> {
    const options = saved ? await withSavedTls(given, saved) : given;
    checkClientCertificate(options, baseUrl);
    return new ChartServer(baseUrl, options, session, saved);
  }

  private constructor(
    baseUrl: URL,
    options: ServerOptions,
    session: Session,
    saved: SavedRepository | undefined,
  ) {
    this.baseUrl = baseUrl;
    this.#options = options;
    this.#session = session;
    this.#saved = saved;
  }

  get signal(): AbortSignal {
    return this.#session.signal;
  }

  async get({ alsoTrusted, ...request }: Request): Promise<Reply> {
    const linked = this.#saved?.passCredentialsAll ? request.url.origin : undefined;
    const reply = await download({
      authorize: async (url) => {
        const login = await this.#loginFor(url, request.url);
        return login && toHeader(login);
      },
      ...request,
      certificateAuthority: this.#options.certificateAuthority,
      tlsFor: (url) => this.#tlsFor(url, alsoTrusted ?? linked),
      signal: this.signal,
    });
    const { url, status } = reply;
    if (!request.authorize && status === 401 && !(await this.#loginFor(url, request.url))) {
      if (url.origin === this.baseUrl.origin) return reply;
      throw downloadFailed(
        url,
        `the server answered HTTP 401, and a login is sent only to ${this.baseUrl.origin}. ` +
          "If you trust this server, name it in the chart's url or repository, with its credentials",
      );
    }
    return reply;
  }

  /** `get`, but only once in a session: many dependencies may be in one large index. */
  getShared(request: Request): Promise<Reply> {
    const { replies } = this.#session;
    const key = `${request.url.href} ${this.#saved?.name ?? ""}`;
    const reply = replies.get(key) ?? this.get(request);
    replies.set(key, reply);
    return reply;
  }

  /** The login for the server's own origin. */
  credentials(): Promise<ChartCredentials | undefined> {
    return (this.#credentials ??= this.#askOptions().then(
      (given) => given ?? loginIn(this.baseUrl) ?? this.#saved?.credentials,
    ));
  }

  /** `link` is where the request began, and `url` where redirects have led it. */
  async #loginFor(url: URL, link: URL): Promise<ChartCredentials | undefined> {
    const own = url.origin === this.baseUrl.origin ? await this.credentials() : undefined;
    if (own || url.origin !== link.origin) return own ?? loginIn(url);
    const passed = this.#saved?.passCredentialsAll ? this.#saved.credentials : undefined;
    return loginIn(url) ?? loginIn(link) ?? passed;
  }

  #tlsFor({ origin }: URL, alsoTrusted: string | undefined): ServerTls | undefined {
    if (origin !== this.baseUrl.origin && origin !== alsoTrusted) return undefined;
    const { clientCertificate, insecureSkipTlsVerify } = this.#options;
    return { clientCertificate, insecureSkipTlsVerify };
  }

  async #askOptions(): Promise<ChartCredentials | undefined> {
    const { baseUrl, signal } = this;
    const { credentials } = this.#options;
    if (typeof credentials !== "function") return credentials;
    const ask = async (): Promise<unknown> => credentials({ host: baseUrl.host, signal });
    const answer = await untilAborted(ask(), signal).catch((cause: unknown) => {
      if (signal.aborted) throw abortError(signal);
      throw new KubewrightError(
        "CREDENTIALS_FAILED",
        `The chart's credentials function failed for ${baseUrl.host}: ${printable(messageOf(cause))}`,
        { cause },
      );
    });
    return answer === undefined ? undefined : chartCredentials(answer, "chart.credentials()");
  }
}

/** Otherwise a key that does not fit would pass for a server that is down. */
function checkClientCertificate({ clientCertificate }: ChartDownloadOptions, url: URL): void {
  try {
    if (clientCertificate) createSecureContext(clientCertificate);
  } catch (error) {
    throw new KubewrightError(
      "CREDENTIALS_FAILED",
      `The client certificate for ${url.host} cannot be used (${printable(messageOf(error))}). ` +
        "Give a certificate and its own key, as PEM with no passphrase.",
    );
  }
}

function loginIn({ username, password }: URL): ChartCredentials | undefined {
  if (username === "" && password === "") return undefined;
  return { username: unescape(username), password: unescape(password) };
}

export function toHeader(credentials: ChartCredentials): string {
  if ("token" in credentials) return `Bearer ${credentials.token}`;
  return `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
}
