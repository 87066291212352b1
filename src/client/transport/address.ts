const DEFAULT_PORTS: Readonly<Record<string, number>> = { "http:": 80, "https:": 443 };
const SOCKS_PORT = 1080;

/** A URL's host and port as a socket takes them: an IPv6 address loses its brackets. */
export function addressOf(url: URL): { host: string; port: number } {
  return {
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || (DEFAULT_PORTS[url.protocol] ?? SOCKS_PORT)),
  };
}
