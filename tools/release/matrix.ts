// Runs the suite on each supported Kubernetes and each supported Node. Arguments go to vitest.
import { delimiter, dirname } from "node:path";
import { findNode } from "../local-cluster/programs.js";
import { run } from "./run.js";

/** The two vary independently, so pairs cover every version without running all twelve. */
const PAIRS = [
  { kubernetes: "1.25.3", node: 22 },
  { kubernetes: "1.29.4", node: 24 },
  { kubernetes: "1.34.3", node: 26 },
  { kubernetes: "1.34.3", node: 20 },
];

const results: string[] = [];
for (const { kubernetes, node } of PAIRS) {
  const program = await findNode(node);
  const env = {
    ...process.env,
    PATH: [dirname(program), process.env.PATH].join(delimiter),
    KUBEWRIGHT_KUBERNETES_VERSION: kubernetes,
  };
  const vitest = ["node_modules/vitest/vitest.mjs", "run", ...process.argv.slice(2)];
  const passed = await run(program, vitest, { env }).then(
    () => true,
    () => false,
  );
  if (!passed) process.exitCode = 1;
  results.push(`Kubernetes ${kubernetes}, Node ${node}: ${passed ? "passed" : "FAILED"}`);
}
console.log(results.join("\n"));
