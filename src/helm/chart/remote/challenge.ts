// How to log in to a registry, which says so when it first refuses a request.
import { isIP } from "node:net";
import {
  bodyOf,
  describeUrl,
  downloadFailed,
  linkFrom,
  type Reply,
  ServerDownError,
} from "../../../client/internal.js";
import { hasCode, type KubewrightError } from "../../../core/internal.js";
import { fieldAt, MIB } from "../../../manifest/internal.js";
import { type RegistryLogin, savedLoginFor } from "../saved/registry-logins.js";
import { isToken } from "../source.js";
import { type ChartServer, toHeader } from "./server.js";

export const MAX_DOCUMENT_BYTES = 4 * MIB;

interface Answer {
  readonly authorization: string | undefined;
  /** What was wrong with the saved login. It matters only if the chart is not public. */
  readonly whyAnonymous?: KubewrightError;
}

/** Answers the challenge of a 401 for the repository at `path`. */
export async function answerChallenge(
  server: ChartServer,
  { url, headers }: Reply,
  path: string,
): Promise<Answer> {
  const service = tokenServiceOf(url, headers["www-authenticate"] ?? "", path);
  const authorize = async (login?: RegistryLogin): Promise<string | undefined> => {
    if (service && !(login && "token" in login)) return requestToken(server, service, login);
    return login && !("identityToken" in login) ? toHeader(login) : undefined;
  };
  const given = await server.credentials();
  if (given) return { authorization: await authorize(given) };

  let whyAnonymous: KubewrightError | undefined;
  try {
    const saved = await savedLoginFor(server.baseUrl, server.signal);
    if (saved && service && !("token" in saved)) checkOwnService(server.baseUrl, service.realm);
    if (saved) return { authorization: await authorize(saved) };
  } catch (error) {
    if (!isLoginFailure(error)) throw error;
    whyAnonymous = error;
  }
  const authorization = await authorize().catch((error: unknown) => {
    throw whyAnonymous && isLoginFailure(error) ? whyAnonymous : error;
  });
  return { authorization, whyAnonymous };
}

function isLoginFailure(error: unknown): error is KubewrightError {
  return (
    hasCode(error, "CREDENTIALS_FAILED", "CHART_DOWNLOAD_FAILED") &&
    !(error instanceof ServerDownError)
  );
}

interface TokenService {
  readonly realm: URL;
  readonly parameters: Readonly<Record<string, string>>;
}

function tokenServiceOf(url: URL, challenge: string, path: string): TokenService | undefined {
  if (!/^bearer /i.test(challenge)) return undefined;
  const parameter = (name: string): string | undefined => {
    const match = new RegExp(String.raw`\b${name}=(?:"([^"]*)"|([^\s,]*))`, "i").exec(challenge);
    return match?.[1] ?? match?.[2];
  };
  const service = parameter("service");
  return {
    realm: linkFrom(url, parameter("realm") ?? ""),
    parameters: {
      ...(service !== undefined && { service }),
      scope: parameter("scope") ?? `repository:${path}:pull`,
    },
  };
}

/**
 * Whether a saved login may go to the token service that a registry names. Docker Hub and GitLab
 * keep theirs beside the registry, so HTTPS on the usual port within its domain will do.
 */
export function isOwnService(registry: URL, realm: URL): boolean {
  if (realm.origin === registry.origin) return true;
  if (registry.protocol !== "https:" || realm.protocol !== "https:" || realm.port) return false;
  const labels = registry.hostname.split(".");
  const hasParent = labels.length > 2 && !isIP(registry.hostname);
  return `.${realm.hostname}`.endsWith(`.${labels.slice(hasParent ? 1 : 0).join(".")}`);
}

function checkOwnService(registry: URL, realm: URL): void {
  if (isOwnService(registry, realm)) return;
  throw downloadFailed(
    registry,
    `it wants its saved login sent to ${realm.origin}, which is another server. ` +
      "If you trust that server, give the login as the chart's credentials",
  );
}

async function requestToken(
  server: ChartServer,
  { realm, parameters }: TokenService,
  login: RegistryLogin | undefined,
): Promise<string> {
  const url = new URL(realm);
  let form: URLSearchParams | undefined;
  let header: string | undefined;
  if (login && "identityToken" in login) {
    const grant = { grant_type: "refresh_token", refresh_token: login.identityToken };
    form = new URLSearchParams({ ...grant, ...parameters, client_id: "kubewright" });
  } else {
    for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
    header = login && toHeader(login);
  }
  const grant = jsonOf(
    await server.get({
      url,
      form,
      maxBytes: MAX_DOCUMENT_BYTES,
      authorize: ({ origin }) => Promise.resolve(origin === realm.origin ? header : undefined),
      alsoTrusted: login || isOwnService(server.baseUrl, realm) ? realm.origin : undefined,
    }),
  );
  const token = [fieldAt(grant, ["token"]), fieldAt(grant, ["access_token"])].find(isToken);
  if (token !== undefined) return `Bearer ${token}`;
  throw downloadFailed(
    server.baseUrl,
    `${describeUrl(realm)} gave no token. Check the credentials`,
  );
}

export function jsonOf(reply: Reply): unknown {
  const body = bodyOf(reply);
  try {
    return JSON.parse(body.toString());
  } catch {
    throw downloadFailed(reply.url, "the answer is not JSON. Check that this is an OCI registry");
  }
}
