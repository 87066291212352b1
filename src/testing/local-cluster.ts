import {
  callback,
  listOf,
  nonEmptyString,
  parseOptions,
  required,
  type Table,
} from "../core/internal.js";
import { formatKubeconfig } from "./control-plane/kubeconfig.js";
import { launch } from "./launch.js";
import type { PodRule } from "./nodes/pod-rule.js";
import { type LocalClusterOptions, settingsOf } from "./options.js";

/** A user whom the cluster knows by name alone. */
export interface LocalUser {
  readonly name: string;
  readonly groups?: readonly string[];
}

/** A running control plane. Its members can be destructured. */
export interface LocalCluster {
  /** The administrator's kubeconfig, as text. */
  readonly kubeconfig: string;
  /** A file with the same text, for kubectl and other programs. */
  readonly kubeconfigPath: string;
  /** Such as `https://127.0.0.1:23456`. */
  readonly server: string;
  /** The kubeconfig of a user who has no rights until a role is bound to the name or a group. */
  readonly kubeconfigFor: (user: LocalUser) => string;
  /**
   * Decides what becomes of pods, present and future. The newest rule that answers wins.
   * Returns the way to remove the rule, after which its pods are decided again.
   */
  readonly addPodRule: (rule: PodRule) => () => void;
  /** Ends every program and removes every file. Then it rejects if a pod rule has failed. */
  readonly stop: () => Promise<void>;
}

const USER: Table<LocalUser> = { name: required(nonEmptyString), groups: listOf(nonEmptyString) };

/**
 * Starts etcd, an API server, the controller manager and the scheduler on loopback. Nodes and pods
 * are simulated: no container runs. The first call fetches the programs. None of them outlives this
 * process, even if it is killed.
 */
export async function startLocalCluster(options?: LocalClusterOptions): Promise<LocalCluster> {
  const { access, ca, kubeconfigPath, kubelet, stop } = await launch(settingsOf(options));
  return {
    kubeconfig: formatKubeconfig(access),
    kubeconfigPath,
    server: access.server,
    kubeconfigFor(user) {
      const { name, groups } = parseOptions("kubeconfigFor", user, USER);
      return formatKubeconfig({ ...access, credentials: ca.issueClient(name, groups) });
    },
    addPodRule: (rule) => kubelet.addRule(callback<PodRule>()(rule, "rule")),
    stop,
  };
}
