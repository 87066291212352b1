import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { startLocalCluster } from "../../tools/local-cluster/cluster.js";
import { Workspace } from "../../src/testing/workspace.js";
import { runCampaign } from "./campaign.js";
import { planFor } from "./plan.js";
import { formatFailure, formatReport } from "./report.js";
import { openSite } from "./site.js";

const { values } = parseArgs({
  options: {
    first: { type: "string", default: "1" },
    count: { type: "string", default: "500" },
    stacks: { type: "boolean" },
  },
});
const [first, count] = [Number(values.first), Number(values.count)];
if (![first, count].every((number) => Number.isSafeInteger(number) && number > 0)) {
  throw new Error("--first and --count take whole numbers above 0.");
}
const plans = Array.from({ length: count }, (_, index) => planFor(first + index)).filter(
  ({ stack }) => stack ?? !values.stacks,
);
const corpus = process.env.KUBEWRIGHT_CORPUS;
const charts = corpus && existsSync(corpus) ? resolve(corpus, "charts") : undefined;
if (!charts && plans.some(({ scenario }) => scenario === "cilium")) {
  throw new Error(
    "Some of these seeds install Cilium. Set KUBEWRIGHT_CORPUS to the corpus folder.",
  );
}

const workspace = new Workspace();
const local = await startLocalCluster();
const seconds = () => `${Math.round(performance.now() / 1000)} s`;
try {
  let done = 0;
  const site = await openSite(local, workspace.folder, charts);
  const results = await runCampaign(site, plans, (result) => {
    if (result.violations.length > 0) {
      console.log(`${formatFailure(result)}\n`);
      process.exitCode = 1;
    }
    if (++done % 25 === 0) console.log(`${done} of ${plans.length} seeds in ${seconds()}`);
  });
  console.log(`\n${formatReport(results)} It took ${seconds()}.`);
  await site.close();
} finally {
  await Promise.all([local.stop(), workspace.remove()]);
}
