import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Admin } from "../local-cluster/admin.js";
import { waitUntil } from "../../src/testing/control-plane/daemons.js";
import type { Workspace } from "../../src/testing/workspace.js";
import { containerdSocket, IMAGE, importImage, NEXT_IMAGE } from "./image.js";
import type { NodePrograms } from "./programs.js";

const run = promisify(execFile);

export const NODE_NAME = "node-1";
const NODE_ADDRESS = "10.244.0.1";

/** What the node's programs need in order to start. */
export interface Site {
  readonly signal: AbortSignal;
  readonly workspace: Workspace;
  readonly programs: NodePrograms;
  /** A folder that the machine sees too. */
  readonly folder: string;
}

/** A bridge for the pods. There is no route out. */
export async function setUpNetwork({ busybox }: NodePrograms): Promise<void> {
  for (const command of [
    `hostname ${NODE_NAME}`,
    "ip link set lo up",
    "ip link add cni0 type bridge",
    // A bridge without an address of its own takes a pod's, and changes it as pods come and go.
    "ip link set cni0 address 02:00:00:00:00:01",
    `ip address add ${NODE_ADDRESS}/22 dev cni0`,
    "ip link set cni0 up",
  ]) {
    await run(busybox, command.split(" "));
  }
}

export async function startContainerd({
  workspace,
  programs,
  folder,
  signal,
}: Site): Promise<void> {
  const networks = join(workspace.folder, "networks");
  const ipam = { type: "host-local", subnet: "10.244.0.0/22", gateway: NODE_ADDRESS };
  const plugins = [{ type: "bridge", bridge: "cni0", ipam }];
  await mkdir(networks);
  await writeFile(
    join(networks, "pods.conflist"),
    JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins }),
  );
  await writeFile(
    join(workspace.folder, "containerd.toml"),
    `version = 2
    disabled_plugins = ["io.containerd.internal.v1.opt"]
    grpc.address = ${JSON.stringify(containerdSocket(folder))}
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${IMAGE}"
    disable_apparmor = true
    restrict_oom_score_adj = true
    containerd.snapshotter = "native"
    cni.bin_dir = ${JSON.stringify(programs.cniFolder)}
    cni.conf_dir = ${JSON.stringify(networks)}`,
  );
  const containerd = workspace.start(programs.containerd, ["--config=containerd.toml"], {
    PATH: programs.path,
  });
  await waitUntil(containerd, () => Promise.resolve(existsSync(containerdSocket(folder))), signal);
  await importImage(programs, folder, [IMAGE, NEXT_IMAGE]);
}

export async function startKubelet(site: Site, admin: Admin): Promise<void> {
  const { workspace, programs, folder } = site;
  const config = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    // Only the API server and the pods share its network.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    tlsCertFile: "kubelet.crt",
    tlsPrivateKeyFile: "kubelet.key",
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    resolvConf: "",
    volumePluginDir: "/var/lib/volume-plugins",
    // However full the machine is, no pod is evicted, no image collected and no log rotated.
    evictionHard: { "memory.available": "1Mi" },
    imageGCHighThresholdPercent: 100,
    containerLogMaxSize: "4Gi",
    maxPods: 500,
    kubeAPIQPS: 1000,
    kubeAPIBurst: 1000,
    eventRecordQPS: 1000,
    eventBurst: 1000,
    registryPullQPS: 0,
    nodeStatusUpdateFrequency: "2s",
  };
  const { cert, key } = admin.ca.issueServer([NODE_ADDRESS]);
  const files = { "kubelet.json": JSON.stringify(config), "kubelet.crt": cert, "kubelet.key": key };
  for (const [name, text] of Object.entries(files)) {
    await writeFile(join(workspace.folder, name), text);
  }
  const flags = [
    `--config=${join(workspace.folder, "kubelet.json")}`,
    `--kubeconfig=${admin.kubeconfigPath}`,
    `--container-runtime-endpoint=unix://${containerdSocket(folder)}`,
    `--node-ip=${NODE_ADDRESS}`,
  ];
  const kubelet = workspace.start(programs.kubelet, flags, { PATH: programs.path, GOGC: "300" });
  await waitUntil(
    kubelet,
    async () => {
      type Node = { status: { conditions: { type: string; status: string }[] } };
      const node = await admin.api.get<Node>(`/api/v1/nodes/${NODE_NAME}`);
      return !!node?.status.conditions.some(
        (each) => each.type === "Ready" && each.status === "True",
      );
    },
    site.signal,
  );
}
