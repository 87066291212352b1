import {
  abortError,
  KubewrightError,
  messageOf,
  openScope,
  printable,
  SharedTask,
  untilAborted,
} from "../../core/internal.js";
import { conceal, type Connection, type Credentials } from "./connection.js";
import { type Endpoint, readServer } from "./endpoint.js";
import type { Host } from "./find.js";
import {
  authenticatorIssuer,
  credentialsFailed,
  execIssuer,
  hasAuthorization,
  hasCertificate,
  type Issuer,
  providerIssuer,
  storedIssuer,
} from "./issuer.js";
import type { ResolvedContext } from "./kubeconfig.js";
import { isLoopback } from "./proxy.js";

interface Environment {
  readonly endpoint: Endpoint;
  readonly host: Host;
}

type AskAgain = (signal: AbortSignal) => Promise<ResolvedContext>;

/** `askAgain` calls the user's function, if that is where the resolved came from. */
export function chooseCredentials(
  resolved: ResolvedContext,
  environment: Environment,
  askAgain: AskAgain | undefined,
): Pick<Connection, "credentials" | "warnings"> {
  const { server, proxy } = environment.endpoint;
  const url = new URL(server);
  if (url.protocol === "http:" && hasCredentials(resolved)) {
    if (resolved.contextName !== undefined) return withhold(resolved, server);
    if (!isLoopback(url) || proxy) {
      throw resolved.user.invalid("its credentials would cross the network unencrypted; use https");
    }
  }
  const issuer = askAgain
    ? askingAgain(resolved, environment, askAgain)
    : issuerOf(resolved, environment);
  return { credentials: new CredentialCache(issuer) };
}

function hasCredentials(resolved: ResolvedContext): boolean {
  return hasAuthorization(resolved.user) || hasCertificate(resolved.user) || renewsItself(resolved);
}

function renewsItself({ user, authenticate }: ResolvedContext): boolean {
  if (hasAuthorization(user)) return false;
  if (user.has("exec")) return !hasCertificate(user);
  return user.has("auth-provider") || authenticate !== undefined;
}

/** As in kubectl, what is written in the entry outranks a plugin. */
function issuerOf(resolved: ResolvedContext, { endpoint, host }: Environment): Issuer {
  const { user, authenticate } = resolved;
  user.forbidBoth("exec", "auth-provider");
  const stored = storedIssuer(user);
  if (!renewsItself(resolved)) return stored;
  if (user.has("exec")) return execIssuer(resolved, endpoint, host);
  const provider = authenticate ? authenticatorIssuer(authenticate) : providerIssuer(user);
  return async (signal, wasRejected) => {
    const { clientCertificate } = await stored(signal, wasRejected);
    const issued = await provider(signal, wasRejected);
    return { ...issued, clientCertificate: issued.clientCertificate ?? clientCertificate };
  };
}

/** Replaces credentials that cannot renew themselves with the function's next answer. */
function askingAgain(first: ResolvedContext, environment: Environment, askAgain: AskAgain): Issuer {
  let resolved = first;
  let issuer = issuerOf(first, environment);
  return async (signal, wasRejected) => {
    if (!wasRejected || renewsItself(resolved)) return issuer(signal, wasRejected);
    try {
      const next = await askAgain(signal);
      if (readServer(next.cluster) !== environment.endpoint.server) {
        throw credentialsFailed("It now names another server. Call connect() again to use that.");
      }
      issuer = issuerOf(next, environment);
      resolved = next;
    } catch (cause) {
      if (signal.aborted) throw abortError(signal);
      throw credentialsFailed(
        `The server refused the credentials, and the kubeconfig function gave no new ones. ${messageOf(cause)}`,
        cause,
      );
    }
    return issuer(signal, false);
  };
}

/** Like kubectl, sends no credentials over plain HTTP. Unlike kubectl, warns of it. */
function withhold(
  resolved: ResolvedContext,
  server: string,
): Pick<Connection, "credentials" | "warnings"> {
  const warning = printable(
    `The credentials of ${resolved.user.place} are not sent, since ${server} is not https. ` +
      "Use an https server, or a user with no credentials.",
  );
  return {
    credentials: new CredentialCache(() => Promise.resolve({ expiresAt: Infinity })),
    warnings: [warning],
  };
}

/** One connection's credentials, kept until they expire or are refused. A failure is not kept. */
export class CredentialCache {
  readonly #issue: Issuer;
  readonly #lifetime = new AbortController();
  #held: { readonly credentials: Credentials; readonly expiresAt: number } | undefined;
  #wasRejected = false;
  readonly #renewal = new SharedTask((signal) => this.#renew(signal));

  constructor(issue: Issuer) {
    this.#issue = issue;
  }

  /** Concurrent callers share one renewal. */
  async current(signal: AbortSignal): Promise<Credentials> {
    if (signal.aborted) throw abortError(signal);
    this.#lifetime.signal.throwIfAborted();
    if (this.#held && Date.now() < this.#held.expiresAt) return this.#held.credentials;
    return this.#renewal.join(signal);
  }

  /** Reports a 401, so that `current` renews these credentials unless it already has. */
  reject(credentials: Credentials): void {
    if (credentials !== this.#held?.credentials) return;
    this.#held = undefined;
    this.#wasRejected = true;
  }

  /** Ends a plugin that is still running. */
  close(): void {
    this.#lifetime.abort(new KubewrightError("CLOSED", "The connection was closed."));
  }

  async #renew(wanted: AbortSignal): Promise<Credentials> {
    const scope = openScope([wanted, this.#lifetime.signal]);
    const issued = untilAborted(this.#issue(scope.signal, this.#wasRejected), scope.signal);
    const { authorization, clientCertificate, expiresAt } = await issued.finally(() =>
      scope.close(),
    );
    const pair = clientCertificate && conceal({ ...clientCertificate }, "[client certificate]");
    const credentials = conceal({ authorization, clientCertificate: pair }, "[credentials]");
    this.#held = { credentials, expiresAt };
    this.#wasRejected = false;
    return credentials;
  }
}
