import type { Connection } from "./connection.js";
import { chooseCredentials } from "./credentials.js";
import { readEndpoint } from "./endpoint.js";
import { type Host, resolveContext, thisHost } from "./find.js";
import type { ResolvedContext } from "./kubeconfig.js";
import type { ConnectionOptions, Impersonation } from "./options.js";
import { Section } from "./section.js";

/**
 * Reads the configuration, but runs no plugin and sends no request. KUBECONFIG_NOT_FOUND and
 * CONTEXT_NOT_FOUND may pass with time; INVALID_KUBECONFIG needs the user's attention.
 */
export async function loadConnection(
  options: ConnectionOptions,
  signal: AbortSignal,
  host: Host = thisHost(),
): Promise<Connection> {
  const find = (until: AbortSignal): Promise<ResolvedContext> =>
    resolveContext(options, host, until);
  const resolved = await find(signal);
  const endpoint = await readEndpoint(resolved.cluster, host.env, signal);
  const askAgain = typeof options.kubeconfig === "function" ? find : undefined;
  return {
    ...endpoint,
    contextName: resolved.contextName,
    clusterName: resolved.clusterName,
    namespace: resolved.namespace,
    headers: impersonationHeaders(resolved.user, options.impersonate),
    ...chooseCredentials(resolved, { endpoint, host }, askAgain),
  };
}

const KUBECONFIG_KEYS = { user: "as", uid: "as-uid", groups: "as-groups", extra: "as-user-extra" };
const OPTION_KEYS = { user: "user", uid: "uid", groups: "groups", extra: "extra" };

function impersonationHeaders(
  user: Section,
  option: Impersonation | undefined,
): Connection["headers"] {
  if (option === undefined) return headersOf(user, KUBECONFIG_KEYS);
  const section = new Section(option, "the impersonate option", user.folder);
  // An unset name must not leave the caller with their own, greater rights. HTTP strips blanks.
  if (!section.text("user")?.trim()) throw section.invalid("user is missing");
  return headersOf(section, OPTION_KEYS);
}

function headersOf(section: Section, keys: typeof OPTION_KEYS): Connection["headers"] {
  const encode = (value: string): string => {
    if (/\p{Cc}/u.test(value)) {
      throw section.invalid("a name to impersonate holds a control character");
    }
    // Node writes headers as Latin-1, and the server reads them as UTF-8.
    return Buffer.from(value).toString("latin1");
  };
  const headers: Record<string, string | string[]> = {};
  const addList = (name: string, values: string[]): void => {
    if (values.length > 0) headers[name] = values.map(encode);
  };
  const uid = section.text(keys.uid);
  if (uid !== undefined) headers["impersonate-uid"] = encode(uid);
  addList("impersonate-group", section.texts(keys.groups));
  const extra = section.section(keys.extra);
  for (const key of extra.keys()) addList(`impersonate-extra-${escapeKey(key)}`, extra.texts(key));

  const user = section.text(keys.user);
  if (user !== undefined) return { "impersonate-user": encode(user), ...headers };
  if (Object.keys(headers).length === 0) return headers;
  throw section.invalid(
    `${keys.uid}, ${keys.groups} and ${keys.extra} need a user in ${keys.user}`,
  );
}

/** The server lower-cases the header's name and then percent-decodes it. */
function escapeKey(key: string): string {
  return key
    .toLowerCase()
    .replace(/[^a-z0-9._-]+/g, (run) => Buffer.from(run).toString("hex").replace(/../g, "%$&"));
}
