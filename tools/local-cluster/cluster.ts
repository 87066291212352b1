import { withDeadline } from "../../src/core/deadline.js";
import { launch } from "../../src/testing/launch.js";
import type { Kubelet } from "../../src/testing/nodes/kubelet.js";
import { type LocalClusterOptions, settingsOf } from "../../src/testing/options.js";
import { adminOf, type Admin } from "./admin.js";
import { reportInstalls } from "./programs.js";

export type { LocalClusterOptions };

/** The cluster of `kubewright/testing`, with the means to judge it and to break it. */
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

export async function startLocalCluster(options: LocalClusterOptions = {}): Promise<LocalCluster> {
  const launched = await launch(settingsOf({ onProgress: reportInstalls, ...options }));
  const { access, ca, folder, etcdUrl, kubelet } = launched;
  const admin = adminOf({ ...access, ...access.credentials, ca, folder });
  let { apiServer } = launched;

  async function stopApiServer(): Promise<void> {
    await apiServer.stop();
    admin.api.disconnect();
  }

  return {
    ...admin,
    etcdUrl,
    kubelet,
    stopApiServer,
    async restartApiServer() {
      await stopApiServer();
      apiServer = await withDeadline({}, (signal) => launched.startApiServer({ signal }));
    },
    async stop() {
      admin.api.disconnect();
      await launched.stop();
    },
  };
}
