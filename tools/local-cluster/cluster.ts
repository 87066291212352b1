import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCertificateAuthority, type CertificateAuthority } from "./certificates.js";
import {
  PortTakenError,
  startApiServer,
  startControllers,
  startEtcd,
  writeCredentials,
} from "./control-plane.js";
import { formatKubeconfig, type Access } from "./kubeconfig.js";
import { Kubelet } from "./kubelet.js";
import { freePort } from "./loopback.js";
import { readyNode, type NodeOptions } from "./nodes.js";
import { RawClient, RawError } from "./raw-client.js";
import { Workspace } from "./workspace.js";

export interface LocalClusterOptions {
  /**
   * False leaves out the controller manager and the scheduler, and starts faster. Workloads then
   * make no pods, nothing is garbage-collected, and deleted namespaces stay Terminating.
   */
  readonly controllers?: boolean;
  /** A count, or one entry per node. The default is 1, or 0 without controllers. */
  readonly nodes?: number | readonly NodeOptions[];
  /** These come last, so they win. */
  readonly apiServerFlags?: readonly string[];
  /** The cluster's name in the kubeconfig. The default is "local". */
  readonly clusterName?: string;
  /** The default is the cluster's name. */
  readonly contextName?: string;
}

export interface LocalCluster {
  /** Such as `https://127.0.0.1:23456`. */
  readonly server: string;
  /** Signs the server's certificate, and client certificates that the server accepts. */
  readonly ca: CertificateAuthority;
  /** The bearer token of `admin`, a member of `system:masters`. */
  readonly token: string;
  /** The admin's kubeconfig, as text. */
  readonly kubeconfig: string;
  readonly kubeconfigPath: string;
  /** Plain HTTP, with etcd's JSON gateway under `/v3`. */
  readonly etcdUrl: string;
  /** A client that acts as the admin. */
  readonly api: RawClient;
  readonly kubelet: Kubelet;
  /** The admin's kubeconfig with other credentials, another server or a default namespace. */
  kubeconfigWith(changes: Partial<Access>): string;
  /** The same, written to a new file. */
  kubeconfigPathWith(changes: Partial<Access>): string;
  /** Creates the service account if need be. It has no rights until a role is bound to it. */
  serviceAccountToken(namespace: string, name: string): Promise<string>;
  /** Kills the API server, as a crash would. */
  stopApiServer(): Promise<void>;
  /** Starts it again, stopped or not, with the same port and data, and waits until it is ready. */
  restartApiServer(): Promise<void>;
  /** Ends every program and removes every file. */
  stop(): Promise<void>;
}

/** Starts a real control plane on loopback, with simulated nodes. */
export async function startLocalCluster(options: LocalClusterOptions = {}): Promise<LocalCluster> {
  for (let attempt = 1; ; attempt++) {
    const workspace = new Workspace();
    try {
      return await startIn(workspace, options);
    } catch (error) {
      await workspace.remove();
      if (!(error instanceof PortTakenError) || attempt === 3) throw error;
    }
  }
}

async function startIn(workspace: Workspace, options: LocalClusterOptions): Promise<LocalCluster> {
  const { controllers = true, nodes = controllers ? 1 : 0, apiServerFlags = [] } = options;
  const { clusterName = "local", contextName = clusterName } = options;

  const token = randomUUID();
  const ca = await createCertificateAuthority("local-cluster-ca");
  await writeCredentials(workspace, ca, token);
  const etcdUrl = await startEtcd(workspace);

  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const api = new RawClient(server, ca.cert, token);
  const settings = { port, etcdUrl, controllers, extraFlags: apiServerFlags };
  let apiServer = await startApiServer(workspace, api, settings);

  const admin = { server, ca: ca.cert, credentials: { token }, clusterName, contextName };
  const kubeconfigWith = (changes: Partial<Access>): string =>
    formatKubeconfig({ ...admin, ...changes });
  function kubeconfigPathWith(changes: Partial<Access>): string {
    const path = join(workspace.folder, `kubeconfig-${randomUUID()}`);
    writeFileSync(path, kubeconfigWith(changes), { mode: 0o600 });
    return path;
  }
  const kubeconfigPath = kubeconfigPathWith({});

  await registerNodes(api, typeof nodes === "number" ? Array<NodeOptions>(nodes).fill({}) : nodes);
  if (controllers) {
    const credentials = await ca.issueClient("controllers", ["system:masters"]);
    await startControllers(workspace, api, kubeconfigPathWith({ credentials }));
  }
  const kubelet = new Kubelet(new RawClient(server, ca.cert, token));

  async function stopApiServer(): Promise<void> {
    await apiServer.stop();
    api.disconnect();
  }

  return {
    server,
    ca,
    token,
    kubeconfig: kubeconfigWith({}),
    kubeconfigPath,
    etcdUrl,
    api,
    kubelet,
    kubeconfigWith,
    kubeconfigPathWith,
    serviceAccountToken: (namespace, name) => requestToken(api, namespace, name),
    stopApiServer,
    async restartApiServer() {
      await stopApiServer();
      apiServer = await startApiServer(workspace, api, settings);
    },
    async stop() {
      await kubelet.stop();
      api.disconnect();
      await workspace.remove();
    },
  };
}

async function registerNodes(api: RawClient, nodes: readonly NodeOptions[]): Promise<void> {
  const { gitVersion = "" } = (await api.get<{ gitVersion: string }>("/version")) ?? {};
  await Promise.all(nodes.map((node, index) => api.create(readyNode(node, index, gitVersion))));
}

async function requestToken(api: RawClient, namespace: string, name: string): Promise<string> {
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } };
  await api.apply(account);
  const path = `${await api.pathOf(account)}/token`;
  const response = await api.request("POST", path, { body: { spec: {} } });
  if (response.status !== 201) throw new RawError(`POST ${path}`, response);
  return (JSON.parse(response.text) as { status: { token: string } }).status.token;
}
