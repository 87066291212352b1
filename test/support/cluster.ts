import { afterAll, beforeAll, vi, type TestContext } from "vitest";
import type { Admin } from "../../tools/local-cluster/admin.js";
import {
  startLocalCluster,
  type LocalCluster,
  type LocalClusterOptions,
} from "../../tools/local-cluster/cluster.js";
import {
  startFaultProxy,
  type FaultProxy,
  type FaultProxyOptions,
} from "../../tools/local-cluster/fault-proxy.js";
import { helm, helm3, kubectl, type Runner } from "./programs.js";

export type TestCluster = LocalCluster & TestTools;

export interface TestTools {
  /** Creates a namespace that no other test uses, and returns its name. */
  namespace(): Promise<string>;
  /** Starts a fault proxy in front of the cluster. It stops when the cluster does. */
  proxy(options?: FaultProxyOptions): Promise<FaultProxy>;
  /** Skips the test on a server older than 1.`minor`, for an input that needs newer APIs. */
  skipBefore(minor: number, context: TestContext): Promise<void>;
  readonly kubectl: Runner;
  readonly helm: Runner;
  readonly helm3: Runner;
}

let namespaceCount = 0;
let shared: Promise<LocalCluster> | undefined;

/**
 * Runs a local cluster for the enclosing file or `describe`. The result is filled in before the
 * first test, so read its members inside tests and hooks, and do not destructure it outside them.
 */
export function useCluster(options: LocalClusterOptions = {}): TestCluster {
  let started: LocalCluster | undefined;
  afterAll(() => started?.stop());
  return useStarted(options, async () => (started = await startLocalCluster(options)));
}

/**
 * Like `useCluster({ controllers: false })`, but the worker's later files get the same cluster. It
 * is for files that keep to their own namespaces, give CRDs and other cluster-scoped objects names
 * that no other file uses, and leave the server, its nodes and its discovery as they are.
 */
export function useSharedCluster(): TestCluster {
  const options = { controllers: false };
  // Nothing stops it: its programs end with the worker.
  return useStarted(options, () => (shared ??= startLocalCluster(options)));
}

export function useStarted<T extends Admin>(
  options: LocalClusterOptions,
  start: () => Promise<T>,
  prefix = "test",
): T & TestTools {
  const bound =
    (run: Runner): Runner =>
    (args, runOptions) =>
      run(args, { kubeconfigPath: cluster.kubeconfigPath, ...runOptions });

  async function namespace(): Promise<string> {
    const name = `${prefix}-${++namespaceCount}`;
    await cluster.api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
    if (options.controllers !== false) {
      // Pods are refused until the controller has made this account.
      const account = `/api/v1/namespaces/${name}/serviceaccounts/default`;
      await vi.waitUntil(() => cluster.api.get(account), { timeout: 30_000, interval: 10 });
    }
    return name;
  }

  const proxies: FaultProxy[] = [];
  async function proxy(proxyOptions?: FaultProxyOptions): Promise<FaultProxy> {
    const started = await startFaultProxy(cluster, proxyOptions);
    proxies.push(started);
    return started;
  }

  async function skipBefore(minor: number, { skip }: TestContext): Promise<void> {
    const version = await cluster.api.get<{ minor: string }>("/version");
    skip(Number(version?.minor) < minor, `needs Kubernetes 1.${minor}`);
  }

  const cluster = {
    skipBefore,
    namespace,
    proxy,
    kubectl: bound(kubectl),
    helm: bound(helm),
    helm3: bound(helm3),
  } as T & TestTools;

  beforeAll(async () => {
    Object.assign(cluster, await start());
  });
  afterAll(() => Promise.all(proxies.map((each) => each.stop())));
  return cluster;
}
