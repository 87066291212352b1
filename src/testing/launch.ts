import { randomUUID } from "node:crypto";
import {
  abortError,
  KubewrightError,
  messageOf,
  untilAborted,
  withDeadline,
} from "../core/internal.js";
import { ApiClient } from "./control-plane/api-client.js";
import {
  type CertificateAuthority,
  createCertificateAuthority,
} from "./control-plane/certificates.js";
import {
  PortTakenError,
  type Site,
  startApiServer,
  startControllers,
  startEtcd,
  writeCredentials,
} from "./control-plane/daemons.js";
import { type Access, writeKubeconfig } from "./control-plane/kubeconfig.js";
import { freePort } from "./control-plane/ports.js";
import { Kubelet } from "./nodes/kubelet.js";
import { registerNodes } from "./nodes/node.js";
import type { Settings } from "./options.js";
import { ETCD, kubernetes } from "./programs/distribution.js";
import { findPrograms } from "./programs/find.js";
import type { Start } from "./progress.js";
import { type Daemon, Workspace } from "./workspace.js";

const PORT_ATTEMPTS = 3;

/** A local cluster with all its parts in view. */
export interface Launched {
  readonly access: Access & { readonly credentials: { readonly token: string } };
  readonly ca: CertificateAuthority;
  readonly folder: string;
  readonly kubeconfigPath: string;
  readonly etcdUrl: string;
  readonly apiServer: Daemon;
  /** Starts another API server with the same port and data, once the last one has been stopped. */
  readonly startApiServer: (start: Start) => Promise<Daemon>;
  readonly kubelet: Kubelet;
  readonly stop: () => Promise<void>;
}

export function launch(settings: Settings): Promise<Launched> {
  return withDeadline(settings, async (signal) => {
    const start = { signal, onProgress: settings.onProgress };
    const programs = await findControlPlane(settings, start);
    for (let attempt = 1; ; attempt++) {
      let workspace: Workspace | undefined;
      try {
        workspace = new Workspace();
        return await launchIn({ workspace, programs, ...start }, settings);
      } catch (error) {
        await workspace?.remove();
        if (error instanceof PortTakenError && attempt < PORT_ATTEMPTS) continue;
        if (error instanceof KubewrightError) throw error;
        if (signal.aborted) throw abortError(signal);
        const message = `The local cluster did not start: ${messageOf(error)}`;
        throw new KubewrightError("START_FAILED", message, { cause: error });
      }
    }
  });
}

async function findControlPlane(settings: Settings, start: Start): Promise<Site["programs"]> {
  if (process.platform === "win32") {
    const message = "Kubernetes has no control plane for Windows. Run this under WSL.";
    throw new KubewrightError("PROGRAM_UNAVAILABLE", message);
  }
  const controllers = settings.controllers ? ["kube-controller-manager", "kube-scheduler"] : [];
  const distribution = kubernetes(["kube-apiserver", ...controllers], settings.version);
  return {
    kubernetes: await findPrograms(distribution, start),
    etcd: await findPrograms(ETCD, start),
  };
}

async function launchIn(site: Site, settings: Settings): Promise<Launched> {
  const { controllers, apiServerFlags, clusterName, contextName } = settings;
  const { workspace, signal } = site;
  const { folder } = workspace;
  const token = randomUUID();
  const ca = createCertificateAuthority("local-cluster-ca");
  await writeCredentials(workspace, ca, token);
  const etcdUrl = await startEtcd(site);

  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const access = { server, ca: ca.cert, credentials: { token }, clusterName, contextName };
  const kubeconfigPath = writeKubeconfig(folder, access);
  const api = new ApiClient(server, ca.cert, token);
  const flags = { port, etcdUrl, controllers, extraFlags: apiServerFlags };
  const apiServer = await startApiServer(site, api, flags);

  const nodeNames = await untilAborted(registerNodes(api, settings.nodes), signal);
  if (controllers) {
    const credentials = ca.issueClient("controllers", ["system:masters"]);
    await startControllers(site, api, writeKubeconfig(folder, { ...access, credentials }));
  }
  const kubelet = new Kubelet(api, nodeNames);
  return {
    access,
    ca,
    folder,
    kubeconfigPath,
    etcdUrl,
    apiServer,
    startApiServer: (start) => startApiServer({ ...site, ...start }, api, flags),
    kubelet,
    stop: () => kubelet.stop().finally(() => workspace.remove()),
  };
}
