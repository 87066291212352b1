import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { Workspace } from "../../src/testing/workspace.js";
import { findNodePrograms } from "../../tools/real-node/programs.js";
import {
  realNodeObstacle,
  startRealNode,
  type RunningNode,
} from "../../tools/real-node/real-node.js";

/** Starts the run's one real node when a worker first asks for it, and tells each where it is. */
export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const obstacle = realNodeObstacle();
  if (obstacle) console.warn(`Tests on the real node are skipped: ${obstacle}.`);
  else await findNodePrograms();

  let node: Promise<RunningNode> | undefined;
  const server = createServer(async (socket) => {
    socket.on("error", () => undefined); // A worker that has gone needs no answer.
    node ??= startRealNode();
    socket.end(JSON.stringify(await node.then(({ address }) => address, String)));
  });
  const workspace = new Workspace();
  const path = join(workspace.folder, "real-node.sock");
  await once(server.listen(path), "listening");
  project.provide("realNodeSocket", path);

  return async () => {
    server.close();
    await (await node?.catch(() => undefined))?.stop();
    await workspace.remove();
  };
}
