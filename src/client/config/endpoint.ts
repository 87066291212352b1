import type { Connection } from "./connection.js";
import { chooseProxy } from "./proxy.js";
import { hasPem, readPem, type Section } from "./section.js";

export type Endpoint = Pick<
  Connection,
  "server" | "certificateAuthority" | "insecureSkipTlsVerify" | "tlsServerName" | "proxy"
>;

export async function readEndpoint(
  cluster: Section,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Endpoint> {
  const server = readServer(cluster);
  const url = new URL(server);
  const insecureSkipTlsVerify = cluster.flag("insecure-skip-tls-verify");
  if (insecureSkipTlsVerify && hasPem(cluster, "certificate-authority")) {
    throw cluster.invalid(
      "it has both a certificate authority and insecure-skip-tls-verify; remove one",
    );
  }
  return {
    server,
    certificateAuthority:
      url.protocol === "https:"
        ? await readPem(cluster, "certificate-authority", signal)
        : undefined,
    insecureSkipTlsVerify,
    tlsServerName: cluster.text("tls-server-name"),
    proxy: chooseProxy(url, cluster.text("proxy-url"), env),
  };
}

export function readServer(cluster: Section): string {
  const written = cluster.requiredText("server").trim();
  const server = written.includes("://") ? written : `https://${written}`;
  if (!/^https?:\/\/[^/]/i.test(server) || !URL.canParse(server)) {
    throw cluster.invalid("server must be a URL such as https://example.com:6443");
  }
  const { username, password } = new URL(server);
  if (username || password) {
    throw cluster.invalid("server has credentials in its URL; give them as username and password");
  }
  return server;
}
