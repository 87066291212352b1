import type { Connection } from "./connection.js";
import type { Impersonation } from "./options.js";
import { Section } from "./section.js";

const KUBECONFIG_KEYS = { user: "as", uid: "as-uid", groups: "as-groups", extra: "as-user-extra" };
const OPTION_KEYS = { user: "user", uid: "uid", groups: "groups", extra: "extra" };

export function impersonationHeaders(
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
