import { abortError, messageOf, printable } from "../../../core/internal.js";
import type { Connection } from "../connection.js";
import { type Endpoint, readServer } from "../endpoint.js";
import type { Host } from "../host.js";
import { isLoopback } from "../proxy.js";
import type { Target } from "../target.js";
import { CredentialCache } from "./cache.js";
import { execIssuer } from "./exec.js";
import { credentialsFailed, type Issuer } from "./lease.js";
import { authenticatorIssuer, providerIssuer } from "./providers.js";
import { hasAuthorization, hasCertificate, storedIssuer } from "./stored.js";

interface Setting {
  readonly endpoint: Endpoint;
  readonly host: Host;
}

type AskAgain = (signal: AbortSignal) => Promise<Target>;

/** `askAgain` calls the user's function, if that is where the target came from. */
export function chooseCredentials(
  target: Target,
  setting: Setting,
  askAgain: AskAgain | undefined,
): Pick<Connection, "credentials" | "warnings"> {
  const { server, proxy } = setting.endpoint;
  const url = new URL(server);
  if (url.protocol === "http:" && hasCredentials(target)) {
    if (target.contextName !== undefined) return withhold(target, server);
    if (!isLoopback(url) || proxy) {
      throw target.user.invalid("its credentials would cross the network unencrypted; use https");
    }
  }
  const issuer = askAgain ? askingAgain(target, setting, askAgain) : issuerOf(target, setting);
  return { credentials: new CredentialCache(issuer) };
}

function hasCredentials(target: Target): boolean {
  return hasAuthorization(target.user) || hasCertificate(target.user) || renewsItself(target);
}

function renewsItself({ user, authenticate }: Target): boolean {
  if (hasAuthorization(user)) return false;
  if (user.has("exec")) return !hasCertificate(user);
  return user.has("auth-provider") || authenticate !== undefined;
}

/** As in kubectl, what is written in the entry outranks a plugin. */
function issuerOf(target: Target, { endpoint, host }: Setting): Issuer {
  const { user, authenticate } = target;
  user.forbidBoth("exec", "auth-provider");
  const stored = storedIssuer(user);
  if (!renewsItself(target)) return stored;
  if (user.has("exec")) return execIssuer(target, endpoint, host);
  const provider = authenticate ? authenticatorIssuer(authenticate) : providerIssuer(user);
  return async (signal, wasRejected) => {
    const { clientCertificate } = await stored(signal, wasRejected);
    const lease = await provider(signal, wasRejected);
    return { ...lease, clientCertificate: lease.clientCertificate ?? clientCertificate };
  };
}

/** Replaces credentials that cannot renew themselves with the function's next answer. */
function askingAgain(first: Target, setting: Setting, askAgain: AskAgain): Issuer {
  let target = first;
  let issuer = issuerOf(first, setting);
  return async (signal, wasRejected) => {
    if (!wasRejected || renewsItself(target)) return issuer(signal, wasRejected);
    try {
      const next = await askAgain(signal);
      if (readServer(next.cluster) !== setting.endpoint.server) {
        throw credentialsFailed("It now names another server. Call connect() again to use that.");
      }
      issuer = issuerOf(next, setting);
      target = next;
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

/** kubectl leaves a kubeconfig's credentials out of plain HTTP too, but without a word. */
function withhold(target: Target, server: string): Pick<Connection, "credentials" | "warnings"> {
  const warning = printable(
    `The credentials of ${target.user.place} are not sent, since ${server} is not https. ` +
      "Use an https server, or a user with no credentials.",
  );
  return {
    credentials: new CredentialCache(() => Promise.resolve({ expiresAt: Infinity })),
    warnings: [warning],
  };
}
