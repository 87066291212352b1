// The logins that `helm registry login` and `docker login` saved, in a file or with a helper.
import { runProgram } from "../../../client/internal.js";
import { asRecord, hasCode, KubewrightError, printable } from "../../../core/internal.js";
import { fieldAt } from "../../../manifest/internal.js";
import { type ChartCredentials, isToken } from "../source.js";
import { badSettings, readSettings, registryLoginFiles, textIn } from "./files.js";

/** An identity token is not sent to the registry: its token service exchanges it. */
export type RegistryLogin = ChartCredentials | { readonly identityToken: string };

const HELPER_TIMEOUT_MS = 30_000;
/** With no separator in it, the program can only be one on the PATH. */
const HELPER_NAME = /^\w[\w.+-]*$/;
const DOCKER_HUB = "registry-1.docker.io";
const DOCKER_HUB_KEY = "https://index.docker.io/v1/";

/** Helm's login for a registry, or else Docker's. Throws `CREDENTIALS_FAILED` if it cannot tell. */
export async function savedLoginFor(
  registry: URL,
  signal: AbortSignal,
): Promise<RegistryLogin | undefined> {
  let failure: KubewrightError | undefined;
  for (const file of registryLoginFiles()) {
    try {
      const login = await loginIn(file, registry, signal);
      if (login) return login;
    } catch (error) {
      // A helper also fails if it merely has no login, which the next file may have.
      if (!hasCode(error, "CREDENTIALS_FAILED")) throw error;
      failure ??= error;
    }
  }
  if (failure) throw failure;
  return undefined;
}

async function loginIn(
  file: string,
  registry: URL,
  signal: AbortSignal,
): Promise<RegistryLogin | undefined> {
  const settings = await readSettings(file, JSON.parse);
  const usual = registry.host === DOCKER_HUB ? DOCKER_HUB_KEY : registry.host;
  const keyIn = (table: unknown): string | undefined => {
    const keys = Object.keys(asRecord(table)).filter((key) => isKeyFor(key, registry));
    return keys.includes(usual) ? usual : keys[0];
  };
  const [helperKey, authKey] = [keyIn(settings.credHelpers), keyIn(settings.auths)];
  const helper = (helperKey && fieldAt(settings.credHelpers, [helperKey])) || settings.credsStore;
  if (!helper) return authKey ? readEntry(fieldAt(settings.auths, [authKey]), file) : undefined;
  if (typeof helper !== "string" || !HELPER_NAME.test(helper)) {
    throw badSettings(file, "has a credential helper that is not a plain name");
  }
  const key = helperKey ?? authKey ?? usual;
  return isKeyFor(key, registry) ? askHelper(helper, key, signal) : undefined;
}

/** A key is a host or a URL. A host with no port means HTTPS, so plain HTTP never gets its login. */
function isKeyFor(key: string, registry: URL): boolean {
  const [, scheme, name = ""] = /^(?:(https?:)\/\/)?([^/]*)/.exec(key.toLowerCase()) ?? [];
  const host = name === "docker.io" || name === "index.docker.io" ? DOCKER_HUB : name;
  const address = `${registry.protocol}//${host}`;
  if (!URL.canParse(address) || new URL(address).origin !== registry.origin) return false;
  return registry.protocol === "https:" || (scheme ? scheme === "http:" : /:\d+$/.test(host));
}

function readEntry(data: unknown, file: string): RegistryLogin | undefined {
  const entry = asRecord(data);
  if (isToken(entry.registrytoken)) return { token: entry.registrytoken };
  const identityToken = textIn(entry, "identitytoken");
  if (identityToken !== undefined) return { identityToken };
  const auth = textIn(entry, "auth");
  if (auth === undefined) return toLogin(textIn(entry, "username"), textIn(entry, "password"));
  const [username, ...rest] = Buffer.from(auth, "base64").toString().split(":");
  if (rest.length === 0) throw badSettings(file, "has an auth that is not user:password in base64");
  return toLogin(username, rest.join(":"));
}

function toLogin(username?: string, secret?: string): RegistryLogin | undefined {
  if (!secret) return undefined;
  return !username || username === "<token>"
    ? { identityToken: secret }
    : { username, password: secret };
}

/** No error quotes what the helper printed, which may be the secret. */
async function askHelper(
  name: string,
  key: string,
  signal: AbortSignal,
): Promise<RegistryLogin | undefined> {
  const program = `docker-credential-${name}`;
  const failed = (reason: string): KubewrightError =>
    new KubewrightError(
      "CREDENTIALS_FAILED",
      `${program} gave no login for ${printable(key)}: it ${reason}. ` +
        "Check the chart's address, and run helm registry login or give credentials.",
    );
  const options = { signal, timeoutMs: HELPER_TIMEOUT_MS, input: key };
  const result = await runProgram(program, ["get"], options);
  if (result.state === "missing") throw failed("is not on the PATH");
  if (result.state === "failed") throw failed(result.reason);
  try {
    const answer = asRecord(JSON.parse(result.stdout));
    return toLogin(textIn(answer, "Username"), textIn(answer, "Secret"));
  } catch {
    throw failed("did not print JSON");
  }
}
