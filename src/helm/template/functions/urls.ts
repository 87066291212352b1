import { isIPv6 } from "node:net";
import { replaceEach } from "../bytes.js";
import { func, TemplateError, type FunctionTable } from "../function.js";
import { percentEncode } from "../go-quote.js";
import type { Budget } from "../limits.js";
import type { Dict } from "../value.js";

// JavaScript's URL normalises what it reads and refuses relative references, so it cannot serve.

/** What must be escaped in each part. */
const UNSAFE_IN_USER = /[^\w.~$&+,;=-]/g;
const UNSAFE_IN_HOST = /[^\w.~!$&'()*+,;=:[\]<>"-]/g;
const UNSAFE_IN_PATH = /[^\w.~$&+,/:;=@-]/g;
const UNSAFE_IN_FRAGMENT = /[^\w.~$&+,/:;=?@!()*-]/g;

function invalid(reason: string): TemplateError {
  return new TemplateError(`unable to parse url: ${reason}`);
}

function escape(text: string, unsafe: RegExp): string {
  return replaceEach(text, unsafe, percentEncode);
}

function unescape(text: string): string {
  return text.replace(/%([\da-f]{2})?/gi, (_, digits?: string) => {
    if (digits === undefined) throw invalid("invalid URL escape");
    return String.fromCharCode(parseInt(digits, 16));
  });
}

/** The text before the first `separator`, and that after it if there is one. */
function cut(text: string, separator: string): [string, string?] {
  const at = text.indexOf(separator);
  return at === -1 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}

function normaliseUser(userinfo: string): string {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(userinfo)) throw invalid("invalid userinfo");
  return cut(userinfo, ":")
    .map((part = "") => escape(unescape(part), UNSAFE_IN_USER))
    .join(":");
}

function parseHost(text: string, scheme: string): { host: string; hostname: string } {
  if (/[^\w.~!$&'()*+,;=:[\]<>"%\x80-\xff-]|%(?!25)[0-7]/.test(text)) {
    throw invalid("invalid character in host name");
  }
  const host = unescape(text);
  if (host.includes("[")) {
    const hostname = /^\[([^[]*)\](?::\d*)?$/.exec(host)?.[1];
    if (hostname === undefined || !isIPv6(hostname)) throw invalid("invalid IPv6 host");
    return { host, hostname };
  }
  // Other schemes may list several hosts, as in `mongodb://a:1,b:2`.
  const colon = /^https?$/.test(scheme) ? host.indexOf(":") : host.lastIndexOf(":");
  if (colon !== -1 && /\D/.test(host.slice(colon + 1))) throw invalid("invalid port after host");
  return { host, hostname: colon === -1 ? host : host.slice(0, colon) };
}

function parseUrl(text: string, budget: Budget): Dict {
  budget.spendOnPieces(text.length);
  const [reference, fragment = ""] = cut(text, "#");
  if (/[^ -~\x80-\xff]/.test(reference)) throw invalid("invalid control character in URL");
  const scheme = /^[a-z][a-z\d+.-]*(?=:)/i.exec(reference)?.[0].toLowerCase() ?? "";
  const [rest, query = ""] = cut(reference.slice(scheme ? scheme.length + 1 : 0), "?");
  if (!scheme && /^[^/]*:/.test(rest)) throw invalid("the first path segment contains a colon");

  const opaque = scheme && !rest.startsWith("/") ? rest : "";
  const hasAuthority = rest.startsWith("//") && (scheme !== "" || !rest.startsWith("///"));
  const [authority = ""] = hasAuthority ? cut(rest.slice(2), "/") : [];
  const at = authority.lastIndexOf("@");
  return new Map(
    Object.entries({
      scheme,
      opaque,
      userinfo: at === -1 ? "" : normaliseUser(authority.slice(0, at)),
      ...parseHost(authority.slice(at + 1), scheme),
      path: opaque ? "" : unescape(rest.slice(hasAuthority ? 2 + authority.length : 0)),
      query,
      fragment: unescape(fragment),
    }),
  );
}

function joinUrl(parts: Dict, budget: Budget): string {
  const part = (name: string): string => {
    const value = parts.has(name) ? parts.get(name) : "";
    if (typeof value !== "string") throw new TemplateError(`the ${name} must be a string`);
    budget.spend(value.length);
    return value;
  };
  const scheme = part("scheme");
  const user = part("userinfo") && `${normaliseUser(part("userinfo"))}@`;
  const host = escape(part("host"), UNSAFE_IN_HOST);
  const path = part("path") === "*" ? "*" : escape(part("path"), UNSAFE_IN_PATH);

  let prefix = "";
  if (user || host || (scheme && path)) prefix = `//${user}${host}`;
  else if (/^[^/]*:/.test(path)) prefix = "./";
  if (host && /^[^/]/.test(path)) prefix += "/";
  return [
    scheme && `${scheme}:`,
    part("opaque") || prefix + path,
    part("query") && `?${part("query")}`,
    part("fragment") && `#${escape(part("fragment"), UNSAFE_IN_FRAGMENT)}`,
  ].join("");
}

export const urlFunctions: FunctionTable = {
  urlParse: func(["string"], parseUrl),
  urlJoin: func(["map"], joinUrl),
  // What Helm gives unless DNS is switched on. Here it never is.
  getHostByName: func(["string"], () => ""),
};
