import { unescape } from "node:querystring";
import { abortError, untilAborted } from "../../../core/deadline.js";
import { KubewrightError, messageOf } from "../../../core/error.js";
import { isRecord } from "../../../core/object.js";
import { printable } from "../../../core/text.js";
import type { ChartDownloadOptions } from "../source.js";
import { type Download, get, type Reply } from "./http.js";

export type Request = Pick<Download, "url" | "accept" | "compress" | "maxBytes"> &
  Partial<Pick<Download, "authorize">>;

/** The requests for one chart. It decides which of them carry the user's credentials. */
export class Session {
  readonly #logins = new Map<string, Promise<string | undefined>>();

  /** `home` is the address that the user gave. */
  constructor(
    readonly home: URL,
    private readonly options: ChartDownloadOptions,
    private readonly signal: AbortSignal,
  ) {}

  get(request: Request): Promise<Reply> {
    return get({
      authorize: (url) => this.loginFor(url),
      ...request,
      certificateAuthority: this.options.certificateAuthority,
      signal: this.signal,
    });
  }

  /** The Authorization header that the user's credentials give for this address, if any. */
  loginFor(url: URL): Promise<string | undefined> {
    const login = this.#logins.get(url.origin) ?? this.findLogin(url);
    this.#logins.set(url.origin, login);
    return login;
  }

  private async findLogin(url: URL): Promise<string | undefined> {
    const { home, signal } = this;
    const inAddress = home.username
      ? { username: unescape(home.username), password: unescape(home.password) }
      : undefined;
    const { credentials = inAddress } = this.options;
    if (typeof credentials !== "function") {
      return url.origin === home.origin ? toHeader(credentials) : undefined;
    }
    const ask = async (): Promise<unknown> => credentials({ host: url.host, signal });
    const answer = await untilAborted(ask(), signal).catch((cause: unknown) => {
      if (signal.aborted) throw abortError(signal);
      throw new KubewrightError(
        "CREDENTIALS_FAILED",
        `The chart's credentials function failed for ${url.host}: ${printable(messageOf(cause))}`,
        { cause },
      );
    });
    return toHeader(answer);
  }
}

export function isToken(token: unknown): token is string {
  return typeof token === "string" && /^[!-~]+$/.test(token);
}

function toHeader(credentials: unknown): string | undefined {
  if (credentials === undefined) return undefined;
  const { token, username, password } = isRecord(credentials) ? credentials : {};
  if (typeof token === "string" && isToken(token.trim())) return `Bearer ${token.trim()}`;
  if (typeof username === "string" && typeof password === "string") {
    return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  }
  throw new KubewrightError(
    "INVALID_OPTION",
    "A chart's credentials must be { username, password } or { token }, with strings for values.",
  );
}
