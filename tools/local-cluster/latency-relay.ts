import type { Admin } from "./admin.js";
import { startRelay } from "./relay.js";

export interface LatencyRelay {
  readonly server: string;
  /** The admin's kubeconfig, leading through the relay. */
  readonly kubeconfig: string;
  readonly kubeconfigPath: string;
  stop(): Promise<void>;
}

/** Makes the cluster seem far away. TLS passes through untouched, so its handshake pays too. */
export async function startLatencyRelay(
  cluster: Admin,
  roundTripMs: number,
): Promise<LatencyRelay> {
  const relay = await startRelay(Number(new URL(cluster.server).port), roundTripMs);
  const server = `https://127.0.0.1:${relay.port}`;
  return {
    server,
    kubeconfig: cluster.kubeconfigWith({ server }),
    kubeconfigPath: cluster.kubeconfigPathWith({ server }),
    stop: () => relay.stop(),
  };
}
