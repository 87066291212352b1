import { isIPv4 } from "node:net";
import { runProgram } from "../../client/internal.js";
import {
  isRecord,
  KubewrightError,
  messageOf,
  printable,
  untilAborted,
} from "../../core/internal.js";
import type { ClusterFacts, FactName } from "../values/facts.js";
import { type Values, wordAt } from "../values/tree.js";

/** Stands in for `gcloud` and `az`. It resolves to what the program would print, or throws. */
export type CloudCommand = (
  program: "gcloud" | "az",
  args: readonly string[],
  options: {
    readonly signal: AbortSignal;
    /** Variables to add to the environment. */
    readonly env: Readonly<Record<string, string>>;
  },
) => Promise<string> | string;

interface CloudQuery {
  readonly facts: ClusterFacts;
  readonly stated: Values;
  readonly run: CloudCommand | undefined;
  readonly signal: AbortSignal;
}

const PROGRAM_TIMEOUT_MS = 120_000;
const REMEDIES = {
  gcloud: "To do without gcloud, set ipv4NativeRoutingCIDR to the cluster's pod range.",
  az:
    "To do without az, set aksbyocni.enabled=true if the cluster has no network plugin, or else " +
    "azure.enabled=true with azure.subscriptionID and the nodes' azure.resourceGroup.",
};

/** The facts that only a cloud's own program knows. Each answer holds at least its fact. */
export const CLOUD_READERS: {
  readonly [Name in FactName]?: (query: CloudQuery) => Promise<ClusterFacts>;
} = {
  gkePodCidr: async (query) => ({ gkePodCidr: await readPodCidr(query) }),
  azureSubscriptionId: async (query) => ({ azureSubscriptionId: await readAccount(query) }),
  aksCluster: readAksCluster,
};

async function readPodCidr(query: CloudQuery): Promise<string> {
  const { contextName = "", clusterName = "" } = query.facts;
  const [, project, zone, name] =
    [clusterName, contextName]
      .map((text) => /^gke_([^_]+)_([a-z][^_]*)_([a-z][^_]*)$/.exec(text))
      .find(Boolean) ?? [];
  if (!project || !zone || !name) {
    throw failure("gcloud", "No name in the kubeconfig has the form gke_PROJECT_ZONE_NAME.");
  }
  const args = ["container", "clusters", "describe", name, "--zone", zone];
  // gcloud's default project may have another cluster of the same name.
  const env = { CLOUDSDK_CORE_PROJECT: project };
  const output = await ask(query, "gcloud", [...args, "--format", "value(clusterIpv4Cidr)"], env);
  const [cidr, address = ""] = /^(.*)\/\d{1,2}$/.exec(output.trim()) ?? [];
  if (cidr && isIPv4(address)) return cidr;
  throw failure("gcloud", "gcloud did not print the cluster's pod range.");
}

async function readAccount(query: CloudQuery): Promise<string> {
  return (await askAz(query, ["account", "show"]))("id");
}

async function readAksCluster(query: CloudQuery): Promise<ClusterFacts> {
  const { facts, stated } = query;
  const group = wordAt(stated, "azure.resourceGroup");
  if (!group) {
    throw failure("az", "azure.resourceGroup is required, to ask az about this AKS cluster.");
  }
  const subscription =
    wordAt(stated, "azure.subscriptionID") ??
    facts.azureSubscriptionId ??
    (await readAccount(query));
  const flags = { subscription, "resource-group": group, name: facts.clusterName ?? "" };
  const args = Object.entries(flags).flatMap(([flag, value]) => {
    // az reads a leading - as a flag, and a leading @ as a file to include.
    if (/^[^-@]/.test(value)) return [`--${flag}`, value];
    throw failure("az", `"${printable(value)}" cannot be given to az as --${flag}.`);
  });
  const field = await askAz(query, ["aks", "show", ...args]);
  const networkPlugin = field("networkProfile.networkPlugin");
  const aksCluster = { networkPlugin, nodeResourceGroup: field("nodeResourceGroup") };
  return { azureSubscriptionId: subscription, aksCluster };
}

/** Returns a function that reads a required field of the answer. */
async function askAz(query: CloudQuery, args: string[]): Promise<(dotted: string) => string> {
  const output = await ask(query, "az", [...args, "--output", "json", "--only-show-errors"]);
  const command = `az ${args.slice(0, 2).join(" ")}`;
  let answer: unknown;
  try {
    answer = JSON.parse(output);
  } catch {
    throw failure("az", `"${command}" did not print JSON.`);
  }
  return (dotted) => {
    const word = isRecord(answer) ? wordAt(answer, dotted) : undefined;
    if (word) return word;
    throw failure("az", `"${command}" printed no ${dotted}.`);
  };
}

async function ask(
  { run = runInstalledProgram, signal }: CloudQuery,
  program: "gcloud" | "az",
  args: readonly string[],
  env: Record<string, string> = {},
): Promise<string> {
  try {
    return await untilAborted(Promise.resolve(run(program, args, { signal, env })), signal);
  } catch (error) {
    if (signal.aborted) throw error;
    throw failure(program, `Asking ${program} about the cluster failed: ${messageOf(error)}`);
  }
}

const runInstalledProgram: CloudCommand = async (program, args, { signal, env }) => {
  const options = { signal, timeoutMs: PROGRAM_TIMEOUT_MS, env: { ...process.env, ...env } };
  const result = await runProgram(program, args, options);
  if (result.state === "succeeded") return result.stdout;
  if (result.state === "missing") throw new Error("it is not on the PATH.");
  throw new Error(`it ${result.reason}.\n${result.stderr}`.trimEnd());
};

function failure(program: "gcloud" | "az", problem: string): KubewrightError {
  return new KubewrightError("DETECTION_FAILED", `${problem}\n${REMEDIES[program]}`);
}
