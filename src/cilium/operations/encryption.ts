import { asRecord, type CallOptions, clip, count, printable } from "../../core/internal.js";
import { fieldAt, listAt, numberAt, textAt } from "../../manifest/internal.js";
import type { Installation } from "../lifecycle/current.js";
import { workloadRef } from "../workloads/components.js";
import { type AgentSettings, readSettings } from "../workloads/config-map.js";
import { AGENT_CONTAINER, askPods, type Question } from "./agents/ask.js";
import { type Remark, summarize, type UncheckedPods } from "./agents/findings.js";
import { readPods } from "./agents/pods.js";
import { withCall } from "./operation.js";
import { tally } from "./status/component.js";

/** How one node's agent encrypts. */
export interface NodeEncryption {
  /** The node's name. */
  readonly node: string;
  /** In Cilium's spelling: `Disabled`, `IPsec` or `Wireguard`. */
  readonly mode: string;
  /** Present with IPsec. */
  readonly ipsec?: {
    readonly keysInUse: number;
    /** The highest sequence number and its limit, such as `0x1e/0xffffffff`. */
    readonly maxSequenceNumber?: string;
    /** The kernel's errors since the node started. */
    readonly errorCount: number;
    /** The same, by the kernel's counter. */
    readonly xfrmErrors: Readonly<Record<string, number>>;
  };
  /** Present with WireGuard. */
  readonly wireguard?: { readonly peers: number };
}

/** What the agents say of their encryption, as plain data. */
export interface EncryptionStatus {
  /** Whether every agent has answered that it encrypts, and there is no error. */
  readonly encrypted: boolean;
  /** How many nodes are in each mode. */
  readonly modes: Readonly<Record<string, number>>;
  /** The nodes whose agents answered. */
  readonly nodes: readonly NodeEncryption[];
  /** Agents that failed to answer, or whose mode is not the configured one. */
  readonly errors: readonly string[];
  /** IPsec errors, and signs of a key rotation. */
  readonly warnings: readonly string[];
  /** The agents of which nothing is known. */
  readonly unchecked: readonly UncheckedPods[];
}

type Answer = Omit<NodeEncryption, "node">;

const LONGEST_WORD = 64;
/** Linux has about thirty. */
const MOST_COUNTERS = 64;

const ENCRYPTION: Question<Answer> = {
  subject: "the agents' encryption",
  container: AGENT_CONTAINER,
  commands: [["cilium", "encrypt", "status", "-o", "json"]],
  read([status]) {
    const mode = textAt(status, "mode");
    if (!mode) return undefined;
    if (mode === "IPsec") return { mode, ipsec: readIpsec(fieldAt(status, ["ipsec"])) };
    if (mode !== "Wireguard") return { mode: word(mode) };
    const peers = listAt(status, "wireguard", "interfaces").reduce<number>(
      (sum, each) => sum + (numberAt(each, "peer-count") ?? 0),
      0,
    );
    return { mode, wireguard: { peers } };
  },
};

export function readEncryption(
  given: Installation,
  options: CallOptions,
): Promise<EncryptionStatus> {
  return withCall(given, options, async ({ run, installation }) => {
    const [pods, settings] = await Promise.all([
      readPods(run, workloadRef("agent", installation.namespace)),
      readSettings(installation, run.signal),
    ]);
    const { answers, failures, unchecked } = await askPods(run, pods, ENCRYPTION, options);
    const agents = answers.length + failures.length + unchecked.flatMap((u) => u.pods).length;
    const remarks = answers.flatMap(({ pod, answer }) =>
      (settings ? judge(answer, settings, agents) : []).map((remark) => ({ pod, ...remark })),
    );
    const { errors, warnings } = summarize([...failures, ...remarks], run.secrets.mask);
    const nodes = answers.map(({ node, answer }) => ({ node, ...answer }));
    const modes = tally(nodes.map(({ mode }) => mode));
    const encrypted = errors.length === 0 && unchecked.length === 0 && !("Disabled" in modes);
    return { encrypted, modes, nodes, errors, warnings, unchecked };
  });
}

function readIpsec(ipsec: unknown): NonNullable<Answer["ipsec"]> {
  const sequence = textAt(ipsec, "max-seq-number");
  const counters = Object.entries(asRecord(fieldAt(ipsec, ["xfrm-errors"])))
    .filter((entry): entry is [string, number] => typeof entry[1] === "number")
    .slice(0, MOST_COUNTERS);
  return {
    keysInUse: numberAt(ipsec, "keys-in-use") ?? 0,
    ...(sequence && sequence !== "N/A" && { maxSequenceNumber: word(sequence) }),
    errorCount: numberAt(ipsec, "error-count") ?? 0,
    xfrmErrors: Object.fromEntries(counters.map(([name, amount]) => [word(name), amount])),
  };
}

function word(text: string): string {
  return printable(clip(text, LONGEST_WORD));
}

const SWITCHES = { IPsec: "enable-ipsec", Wireguard: "enable-wireguard" };

function judge({ mode, ipsec }: Answer, settings: AgentSettings, agents: number): Remark[] {
  const remarks = Object.entries(SWITCHES)
    .filter(([name, key]) => (settings[key] === "true") !== (mode === name))
    .map(([, key]) => ({
      isError: true,
      text: `its mode is ${mode}, but cilium-config has ${key}: ${settings[key] ?? "false"}`,
    }));
  if (!ipsec) return remarks;
  const warn = (text: string): number => remarks.push({ isError: false, text });
  const expected = expectedKeys(settings, agents);
  if (ipsec.keysInUse !== expected) {
    warn(`${count(ipsec.keysInUse, "key")} in use and ${expected} expected, as in a key rotation`);
  }
  if (ipsec.errorCount > 0)
    warn(`${count(ipsec.errorCount, "IPsec error")} since the node started`);
  return remarks;
}

/** A node has a key for each direction, address family and route to each other node. */
function expectedKeys(settings: AgentSettings, agents: number): number {
  const perNode = ["eni", "azure"].includes(settings["ipam"] ?? "") ? 3 : 2;
  const routes = (settings["routing-mode"] ?? "tunnel") === "tunnel" ? 2 : 1;
  const isDualStack = settings["enable-ipv6"] === "true" && settings["enable-ipv4"] !== "false";
  return (agents - 1) * perNode * routes * (isDualStack ? 2 : 1);
}
