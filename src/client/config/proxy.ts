import { BlockList, isIP } from "node:net";
import { unescape } from "node:querystring";
import { KubewrightError } from "../../core/internal.js";
import { conceal } from "./connection.js";

/** The proxy that kubectl would use: `proxy-url`, or else the variables as Go reads them. */
export function chooseProxy(
  server: URL,
  proxyUrl: string | undefined,
  env: NodeJS.ProcessEnv,
): URL | undefined {
  if (proxyUrl !== undefined) return parseProxy(proxyUrl, "The cluster's proxy-url");
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const isSecure = server.protocol === "https:";
  const name = isSecure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = variable(name);
  // Under CGI, a visitor's Proxy header arrives as HTTP_PROXY.
  if (proxy === "" || isLoopback(server) || (!isSecure && env.REQUEST_METHOD)) return undefined;
  const { host, port } = addressOf(server);
  const isExempt = variable("NO_PROXY")
    .split(",")
    .some((rule) => exempts(rule.trim().toLowerCase(), host, String(port)));
  if (isExempt) return undefined;
  return parseProxy(proxy.includes("://") ? proxy : `http://${proxy}`, name);
}

export function isLoopback(server: URL): boolean {
  const { host } = addressOf(server);
  return host === "localhost" || inRange(host, "127.0.0.0", 8) || inRange(host, "::1");
}

function parseProxy(text: string, origin: string): URL {
  if (!/^(https?|socks5h?):\/\/[^/]/i.test(text) || !URL.canParse(text)) {
    // The text may hold a password.
    throw new KubewrightError(
      "INVALID_KUBECONFIG",
      `${origin} must be an http, https or socks5 URL, such as http://proxy.example.com:3128.`,
    );
  }
  const url = new URL(text);
  return conceal(url, `${url.protocol}//${url.host}`);
}

function exempts(rule: string, host: string, port: string): boolean {
  if (rule === "*") return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network !== undefined) return inRange(host, network, Number(bits));

  const [, name = rule, onlyPort] =
    /^\[(.+)\]:(\d*)$/.exec(rule) ?? /^([^:]*):(\d*)$/.exec(rule) ?? [];
  if (name === "" || (onlyPort && onlyPort !== port)) return false;
  if (isIP(name) || isIP(host)) return inRange(host, name);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

/** Without `bits`, whether the two are the same address, however they are spelled. */
function inRange(host: string, network: string, bits?: number): boolean {
  if (!isIP(host) || !isIP(network)) return false;
  const family = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");
  const width = isIP(network) === 4 ? 32 : 128;
  if (bits !== undefined && bits > width) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? width, family(network));
  return range.check(host, family(host));
}

/** The header for the login in an HTTP proxy's URL, if it has one. */
export function loginHeader({ username, password }: URL): { "proxy-authorization"?: string } {
  const login = Buffer.from(`${unescape(username)}:${unescape(password)}`);
  return username ? { "proxy-authorization": `Basic ${login.toString("base64")}` } : {};
}

const DEFAULT_PORTS: Readonly<Record<string, number>> = { "http:": 80, "https:": 443 };
const SOCKS_PORT = 1080;

/** A URL's host and port as a socket takes them: an IPv6 address loses its brackets. */
export function addressOf(url: URL): { host: string; port: number } {
  return {
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || (DEFAULT_PORTS[url.protocol] ?? SOCKS_PORT)),
  };
}
