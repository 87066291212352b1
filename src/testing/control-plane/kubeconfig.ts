import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml/browser";
import type { KeyPair } from "./certificates.js";

/** Where a kubeconfig leads, and as whom. */
export interface Access {
  readonly server: string;
  /** The CA's certificate as PEM. */
  readonly ca: string;
  readonly credentials: { readonly token: string } | KeyPair;
  readonly clusterName: string;
  readonly contextName: string;
  readonly namespace?: string;
}

function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}

export function formatKubeconfig(access: Access): string {
  const { server, ca, credentials, clusterName, contextName, namespace } = access;
  const user =
    "token" in credentials
      ? { token: credentials.token }
      : {
          "client-certificate-data": base64(credentials.cert),
          "client-key-data": base64(credentials.key),
        };
  return dump(
    {
      apiVersion: "v1",
      kind: "Config",
      "current-context": contextName,
      clusters: [
        { name: clusterName, cluster: { server, "certificate-authority-data": base64(ca) } },
      ],
      contexts: [{ name: contextName, context: { cluster: clusterName, user: "user", namespace } }],
      users: [{ name: "user", user }],
    },
    { lineWidth: -1 },
  );
}

/** Gives the path of a new file. */
export function writeKubeconfig(folder: string, access: Access): string {
  const path = join(folder, `kubeconfig-${randomUUID()}`);
  writeFileSync(path, formatKubeconfig(access), { mode: 0o600 });
  return path;
}
