import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { abortError, untilAborted } from "../../core/internal.js";
import type { Start } from "../progress.js";
import type { Daemon, Workspace } from "../workspace.js";
import type { ApiClient } from "./api-client.js";
import {
  type CertificateAuthority,
  createCertificateAuthority,
  generateKey,
} from "./certificates.js";
import { freePort } from "./ports.js";

/** The call's own deadline allows for downloads, and is too long to wait for a program. */
const READY_TIMEOUT_MS = 110_000;
const POLL_MS = 50;

/** Where programs are started. */
export interface Site extends Start {
  readonly workspace: Workspace;
  /** The folders that hold them. */
  readonly programs: { readonly etcd: string; readonly kubernetes: string };
}

/** Another process took the port between our choosing it and the program's listening on it. */
export class PortTakenError extends Error {}

function start(
  { workspace, programs, onProgress }: Site,
  program: string,
  flags: string[],
): Daemon {
  onProgress?.({ step: "start", message: `Starting ${program}` });
  const folder = program === "etcd" ? programs.etcd : programs.kubernetes;
  // Go's default of 100 spends much of the start-up collecting garbage.
  return workspace.start(join(folder, program), flags, { GOGC: "300" });
}

/** Polls `isReady`, which may also reject to say no. A failure quotes the program's log. */
export async function waitUntil(
  daemon: Daemon,
  isReady: () => Promise<unknown>,
  signal: AbortSignal,
): Promise<void> {
  const deadline = performance.now() + READY_TIMEOUT_MS;
  while (!(await untilAborted(isReady(), signal).catch(() => false))) {
    if (signal.aborted) {
      const error = abortError(signal);
      throw error.amend({ message: `${error.message} ${daemon.name} was still starting.` });
    }
    if (!daemon.running) {
      const log = daemon.log();
      const Failure = log.includes("address already in use") ? PortTakenError : Error;
      throw new Failure(`${daemon.name} exited while starting:\n${log}`);
    }
    if (performance.now() > deadline) {
      throw new Error(`${daemon.name} was not ready in ${READY_TIMEOUT_MS} ms:\n${daemon.log()}`);
    }
    await sleep(POLL_MS);
  }
}

/** Resolves to its URL. */
export async function startEtcd(site: Site): Promise<string> {
  const url = `http://127.0.0.1:${await freePort()}`;
  const name = randomUUID();
  const etcd = start(site, "etcd", [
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
  await waitUntil(etcd, async () => (await listMembers(url)).includes(name), site.signal);
  return url;
}

/** Not with fetch, which tests often replace. */
async function listMembers(etcdUrl: string): Promise<string> {
  const options = { method: "POST", agent: false, timeout: 2000 };
  const call = request(`${etcdUrl}/v3/cluster/member/list`, options);
  call.on("timeout", () => call.destroy()).end("{}");
  const [response] = (await once(call, "response")) as [IncomingMessage];
  return text(response);
}

/** Writes the files that the flags below name. The programs run in the workspace's folder. */
export async function writeCredentials(
  workspace: Workspace,
  ca: CertificateAuthority,
  adminToken: string,
): Promise<void> {
  const serving = ca.issueServer(["127.0.0.1", "localhost", "kubernetes.default.svc"]);
  const frontProxyCa = createCertificateAuthority("front-proxy-ca");
  const frontProxy = frontProxyCa.issueClient("front-proxy");
  const files = {
    "ca.crt": ca.cert,
    "serving.crt": serving.cert,
    "serving.key": serving.key,
    "front-proxy-ca.crt": frontProxyCa.cert,
    "front-proxy.crt": frontProxy.cert,
    "front-proxy.key": frontProxy.key,
    "service-account.key": generateKey(),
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
  site: Site,
  api: ApiClient,
  { port, etcdUrl, controllers, extraFlags }: ApiServerSettings,
): Promise<Daemon> {
  // These plugins hold objects back until a controller acts, and that controller is not running.
  const disabledPlugins = [
    "TaintNodesByCondition",
    ...(controllers ? [] : ["ServiceAccount", "StorageObjectInUseProtection"]),
  ];
  const apiServer = start(site, "kube-apiserver", [
    `--etcd-servers=${etcdUrl}`,
    `--secure-port=${port}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    // The server dials Service addresses for webhooks and aggregated APIs: keep that on loopback.
    "--service-cluster-ip-range=127.96.0.0/16",
    // No simulated node has such an address, so a request for logs fails without dialling.
    "--kubelet-preferred-address-types=InternalDNS",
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
  const paths = ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"];
  await waitUntil(apiServer, () => servesAll(api, paths), site.signal);
  return apiServer;
}

/** Starts the controller manager and the scheduler. */
export async function startControllers(
  site: Site,
  api: ApiClient,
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
  start(site, "kube-scheduler", controllerFlags);
  const manager = start(site, "kube-controller-manager", [
    ...controllerFlags,
    // With nothing to judge heartbeats, simulated nodes stay Ready however busy the machine is.
    "--controllers=*,-nodelifecycle",
    "--root-ca-file=ca.crt",
    "--service-account-private-key-file=service-account.key",
    // The default is a system folder, which the controller manager would create.
    "--flex-volume-plugin-dir=volume-plugins",
  ]);
  const firstAccount = "/api/v1/namespaces/default/serviceaccounts/default";
  await waitUntil(manager, () => servesAll(api, [firstAccount]), site.signal);
}

async function servesAll(api: ApiClient, paths: readonly string[]): Promise<boolean> {
  for (const path of paths) if ((await api.request("GET", path)).status !== 200) return false;
  return true;
}
