import type { CertificateAuthority } from "../../src/testing/control-plane/certificates.js";
import {
  type Access,
  formatKubeconfig,
  writeKubeconfig,
} from "../../src/testing/control-plane/kubeconfig.js";
import { RawClient } from "./raw-client.js";

/** The ways into a cluster that its administrator has. */
export interface Admin {
  /** Such as `https://127.0.0.1:23456`. */
  readonly server: string;
  /** Signs the server's certificate, and client certificates that the server accepts. */
  readonly ca: CertificateAuthority;
  /** The bearer token of `admin`, a member of `system:masters`. */
  readonly token: string;
  /** The admin's kubeconfig, as text. */
  readonly kubeconfig: string;
  readonly kubeconfigPath: string;
  /** A client that acts as the admin. */
  readonly api: RawClient;
  /** The admin's kubeconfig with other credentials, another server or a default namespace. */
  kubeconfigWith(changes: Partial<Access>): string;
  /** The same, written to a new file. */
  kubeconfigPathWith(changes: Partial<Access>): string;
  /** Creates the service account if need be. It has no rights until a role is bound to it. */
  serviceAccountToken(namespace: string, name: string): Promise<string>;
}

export interface AdminSettings extends Pick<Admin, "server" | "ca" | "token"> {
  /** Where kubeconfig files go. */
  readonly folder: string;
  readonly clusterName?: string;
  readonly contextName?: string;
}

export function adminOf(settings: AdminSettings): Admin {
  const { server, ca, token, folder, clusterName = "local", contextName = clusterName } = settings;
  const access = { server, ca: ca.cert, credentials: { token }, clusterName, contextName };
  const api = new RawClient(server, ca.cert, token);
  const kubeconfigWith = (changes: Partial<Access>): string =>
    formatKubeconfig({ ...access, ...changes });
  const kubeconfigPathWith = (changes: Partial<Access>): string =>
    writeKubeconfig(folder, { ...access, ...changes });
  return {
    server,
    ca,
    token,
    kubeconfig: kubeconfigWith({}),
    kubeconfigPath: kubeconfigPathWith({}),
    api,
    kubeconfigWith,
    kubeconfigPathWith,
    serviceAccountToken: (namespace, name) => requestToken(api, namespace, name),
  };
}

async function requestToken(api: RawClient, namespace: string, name: string): Promise<string> {
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } };
  await api.apply(account);
  const path = `${await api.pathOf(account)}/token`;
  const body = { spec: {} };
  return (await api.send<{ status: { token: string } }>("POST", path, { body })).status.token;
}
