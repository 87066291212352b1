import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createCertificateAuthority, type CertificateAuthority } from "./certificates.js";
import { freePort } from "./loopback.js";
import { findProgram, type Program } from "./programs.js";
import type { RawClient } from "./raw-client.js";
import type { Daemon, Workspace } from "./workspace.js";

const startTimeoutMs = 110_000;

/** Another process took the port between our choosing it and the program's listening on it. */
export class PortTakenError extends Error {}

async function start(workspace: Workspace, program: Program, flags: string[]): Promise<Daemon> {
  // Go's default of 100 spends much of the start-up collecting garbage.
  return workspace.start(await findProgram(program), flags, { GOGC: "300" });
}

export async function waitUntil(daemon: Daemon, isReady: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + startTimeoutMs;
  while (!(await isReady().catch(() => false))) {
    if (!daemon.running) {
      const log = daemon.log();
      const Failure = log.includes("address already in use") ? PortTakenError : Error;
      throw new Failure(`${daemon.name} exited while starting:\n${log}`);
    }
    if (Date.now() > deadline) {
      throw new Error(`${daemon.name} was not ready in ${startTimeoutMs} ms:\n${daemon.log()}`);
    }
    await sleep(50);
  }
}

/** Resolves to its URL. */
export async function startEtcd(workspace: Workspace): Promise<string> {
  const url = `http://127.0.0.1:${await freePort()}`;
  const name = randomUUID();
  const etcd = await start(workspace, "etcd", [
    `--name=${name}`,
    "--data-dir=etcd",
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    "--listen-peer-urls=http://127.0.0.1:0",
    "--unsafe-no-fsync",
    // A lone member still sits out part of an election timeout before it leads.
    "--heartbeat-interval=20",
    "--election-timeout=100",
  ]);
  // The name tells our etcd from another cluster's that won the port.
  await waitUntil(etcd, async () => {
    const members = await fetch(`${url}/v3/cluster/member/list`, {
      method: "POST",
      body: "{}",
      signal: AbortSignal.timeout(2000),
    });
    return (await members.text()).includes(name);
  });
  return url;
}

/** Writes the files that the flags below name. The programs run in the workspace's folder. */
export async function writeCredentials(
  workspace: Workspace,
  ca: CertificateAuthority,
  adminToken: string,
): Promise<void> {
  const serving = await ca.issueServer(["127.0.0.1", "localhost", "kubernetes.default.svc"]);
  const frontProxyCa = await createCertificateAuthority("front-proxy-ca");
  const frontProxy = await frontProxyCa.issueClient("front-proxy");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const files = {
    "ca.crt": ca.cert,
    "serving.crt": serving.cert,
    "serving.key": serving.key,
    "front-proxy-ca.crt": frontProxyCa.cert,
    "front-proxy.crt": frontProxy.cert,
    "front-proxy.key": frontProxy.key,
    "service-account.key": privateKey.export({ type: "sec1", format: "pem" }),
    "tokens.csv": `${adminToken},admin,admin,system:masters\n`,
  };
  for (const [name, content] of Object.entries(files)) {
    await writeFile(join(workspace.folder, name), content);
  }
}

export interface ApiServerSettings {
  readonly port: number;
  readonly etcdUrl: string;
  readonly controllers: boolean;
  readonly extraFlags: readonly string[];
}

export async function startApiServer(
  workspace: Workspace,
  api: RawClient,
  { port, etcdUrl, controllers, extraFlags }: ApiServerSettings,
): Promise<Daemon> {
  // These plugins hold objects back until a controller acts, and that controller is not running.
  const disabledPlugins = [
    "TaintNodesByCondition",
    ...(controllers ? [] : ["ServiceAccount", "StorageObjectInUseProtection"]),
  ];
  const apiServer = await start(workspace, "kube-apiserver", [
    `--etcd-servers=${etcdUrl}`,
    `--secure-port=${port}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    // The server dials Service addresses for webhooks and aggregated APIs: keep that on loopback.
    "--service-cluster-ip-range=127.96.0.0/16",
    "--allow-privileged",
    `--disable-admission-plugins=${disabledPlugins.join(",")}`,
    "--tls-cert-file=serving.crt",
    "--tls-private-key-file=serving.key",
    "--authorization-mode=RBAC",
    "--client-ca-file=ca.crt",
    "--token-auth-file=tokens.csv",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=service-account.key",
    "--service-account-signing-key-file=service-account.key",
    "--requestheader-client-ca-file=front-proxy-ca.crt",
    "--requestheader-allowed-names=front-proxy",
    "--requestheader-username-headers=X-Remote-User",
    "--requestheader-group-headers=X-Remote-Group",
    "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    "--proxy-client-cert-file=front-proxy.crt",
    "--proxy-client-key-file=front-proxy.key",
    ...extraFlags,
  ]);
  await waitUntil(apiServer, async () => {
    if ((await api.request("GET", "/readyz")).status !== 200) return false;
    const namespaces = ["default", "kube-system"].map((name) => `/api/v1/namespaces/${name}`);
    return (await Promise.all(namespaces.map((path) => api.get(path)))).every(Boolean);
  });
  return apiServer;
}

/** Starts the controller manager and the scheduler. */
export async function startControllers(
  workspace: Workspace,
  api: RawClient,
  kubeconfigPath: string,
): Promise<void> {
  const controllerFlags = [
    `--kubeconfig=${kubeconfigPath}`,
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=2000",
    "--kube-api-burst=4000",
  ];
  // Pods simply queue until the scheduler is up, so nothing waits for it.
  await start(workspace, "kube-scheduler", controllerFlags);
  const manager = await start(workspace, "kube-controller-manager", [
    ...controllerFlags,
    // With nothing to judge heartbeats, simulated nodes stay Ready however busy the machine is.
    "--controllers=*,-nodelifecycle",
    "--root-ca-file=ca.crt",
    "--service-account-private-key-file=service-account.key",
    // The default is a system folder, which the controller manager would create.
    "--flex-volume-plugin-dir=volume-plugins",
  ]);
  const firstAccount = "/api/v1/namespaces/default/serviceaccounts/default";
  await waitUntil(manager, async () => (await api.get(firstAccount)) !== undefined);
}
