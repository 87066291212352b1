import { connect } from "node:net";
import { json } from "node:stream/consumers";
import { beforeEach, inject } from "vitest";
import {
  joinRealNode,
  realNodeObstacle,
  type NodeAddress,
  type RealNode,
} from "../../tools/real-node/real-node.js";
import { useStarted, type TestTools } from "./cluster.js";

export { NODE_NAME } from "../../tools/real-node/daemons.js";
export { IMAGE, NEXT_IMAGE } from "../../tools/real-node/image.js";

declare module "vitest" {
  interface ProvidedContext {
    realNodeSocket: string;
  }
}

export type TestNode = RealNode & TestTools;

/**
 * Gives the enclosing file or `describe` a cluster that runs real containers, or skips its tests
 * where none can run. All files share one, so keep to `namespace()` and leave the Node alone.
 */
export function useRealNode(): TestNode {
  const obstacle = realNodeObstacle();
  if (obstacle) {
    beforeEach(({ skip }) => skip(`No real node: ${obstacle}.`));
    return {} as TestNode;
  }
  return useStarted(
    {},
    async () => {
      const answer = (await json(connect(inject("realNodeSocket")))) as NodeAddress | string;
      if (typeof answer === "string") throw new Error(answer);
      return joinRealNode(answer);
    },
    `test-${process.pid}`,
  );
}
