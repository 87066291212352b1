import { unescape } from "node:querystring";
import { download, type Download, downloadFailed, type Reply } from "../../../client/internal.js";
import {
  abortError,
  KubewrightError,
  messageOf,
  printable,
  untilAborted,
} from "../../../core/internal.js";
import { chartCredentials, type ChartCredentials, type ChartDownloadOptions } from "../source.js";

export type Request = Pick<Download, "url" | "accept" | "compress" | "maxBytes"> &
  Partial<Pick<Download, "authorize">>;

/** The requests for one chart. It decides which of them carry the user's credentials. */
export class ChartServer {
  #login: Promise<string | undefined> | undefined;

  /** `baseUrl` is the address that the user gave. */
  constructor(
    readonly baseUrl: URL,
    private readonly options: ChartDownloadOptions,
    private readonly signal: AbortSignal,
  ) {}

  async get(request: Request): Promise<Reply> {
    const reply = await download({
      authorize: (url) => this.loginFor(url),
      ...request,
      certificateAuthority: this.options.certificateAuthority,
      signal: this.signal,
    });
    const { url, status } = reply;
    if (!request.authorize && status === 401 && url.origin !== this.baseUrl.origin) {
      throw downloadFailed(
        url,
        `the server answered HTTP 401, and a login is sent only to ${this.baseUrl.origin}. ` +
          "If you trust this server, name it in the chart's url or repository, with its credentials",
      );
    }
    return reply;
  }

  /** The Authorization header that the user's credentials give. No other origin gets one. */
  async loginFor(url: URL): Promise<string | undefined> {
    if (url.origin !== this.baseUrl.origin) return undefined;
    return (this.#login ??= this.findCredentials().then((found) => found && toHeader(found)));
  }

  private async findCredentials(): Promise<ChartCredentials | undefined> {
    const { baseUrl, signal } = this;
    const inAddress = baseUrl.username
      ? { username: unescape(baseUrl.username), password: unescape(baseUrl.password) }
      : undefined;
    const { credentials = inAddress } = this.options;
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

function toHeader(credentials: ChartCredentials): string {
  if ("token" in credentials) return `Bearer ${credentials.token}`;
  return `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
}
