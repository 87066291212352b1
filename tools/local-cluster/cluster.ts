import { randomUUID } from "node:crypto";
import { adminOf, type Admin } from "./admin.js";
import { createCertificateAuthority } from "./certificates.js";
import {
  PortTakenError,
  startApiServer,
  startControllers,
  startEtcd,
  writeCredentials,
} from "./control-plane.js";
import { Kubelet } from "./kubelet.js";
import { freePort } from "./loopback.js";
import { readyNode, type NodeOptions } from "./nodes.js";
import { RawClient } from "./raw-client.js";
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

export interface LocalCluster extends Admin {
  /** Plain HTTP, with etcd's JSON gateway under `/v3`. */
  readonly etcdUrl: string;
  readonly kubelet: Kubelet;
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

  const token = randomUUID();
  const ca = await createCertificateAuthority("local-cluster-ca");
  await writeCredentials(workspace, ca, token);
  const etcdUrl = await startEtcd(workspace);

  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const admin = adminOf({ ...options, server, ca, token, folder: workspace.folder });
  const { api } = admin;
  const settings = { port, etcdUrl, controllers, extraFlags: apiServerFlags };
  let apiServer = await startApiServer(workspace, api, settings);

  await registerNodes(api, typeof nodes === "number" ? Array<NodeOptions>(nodes).fill({}) : nodes);
  if (controllers) {
    const credentials = await ca.issueClient("controllers", ["system:masters"]);
    await startControllers(workspace, api, admin.kubeconfigPathWith({ credentials }));
  }
  const kubelet = new Kubelet(new RawClient(server, ca.cert, token));

  async function stopApiServer(): Promise<void> {
    await apiServer.stop();
    api.disconnect();
  }

  return {
    ...admin,
    etcdUrl,
    kubelet,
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
