// The process that runs in the node's namespaces. When it ends, everything in them ends.
import { once } from "node:events";
import { connect, type Server, type Socket } from "node:net";
import { startLocalCluster } from "../local-cluster/cluster.js";
import { Workspace } from "../../src/testing/workspace.js";
import { splice } from "../local-cluster/loopback.js";
import { setUpNetwork, startContainerd, startKubelet } from "./daemons.js";
import type { Order, Report } from "./real-node.js";

process.on("disconnect", () => process.exit());
process.send?.("listening");
// A socket stays in the network where it was made, so this one listens on the machine's loopback.
const [{ programs, folder }, door] = (await once(process, "message")) as [Order, Server];

const site = { workspace: new Workspace(), programs, folder, signal: AbortSignal.timeout(300_000) };
await setUpNetwork(programs);
const [cluster] = await Promise.all([
  startLocalCluster({ nodes: 0, apiServerFlags: ["--kubelet-preferred-address-types=InternalIP"] }),
  startContainerd(site),
]);
await cluster.kubelet.stop();
await startKubelet(site, cluster);

const port = Number(new URL(cluster.server).port);
door.on("connection", (client: Socket) => {
  const server = connect({ port, host: "127.0.0.1", noDelay: true });
  splice(client.setNoDelay(), server);
});
const report: Report = { ca: { cert: cluster.ca.cert, key: cluster.ca.key }, token: cluster.token };
process.send?.(report);
