// Whether the agents, and the cache that serves them, are in touch with each peer.
import type { Run } from "../../../apply/internal.js";
import { clip, isRecord, printable } from "../../../core/internal.js";
import { fieldAt, listAt, textAt } from "../../../manifest/internal.js";
import { workloadRef } from "../../workloads/components.js";
import { AGENT_CONTAINER, type AskOptions, askPods, type Question } from "../agents/ask.js";
import { type Finding, summarize } from "../agents/findings.js";
import { listIn, STATUS_COMMAND } from "../agents/health.js";
import { readPods } from "../agents/pods.js";
import type { MeshStatus } from "./options.js";

/** By peer, why it is not ready, or undefined if it is. */
type Troubles = ReadonlyMap<string, string | undefined>;

const OF_AGENTS: Question<Troubles> = {
  subject: "the agents' connections to peers",
  container: AGENT_CONTAINER,
  commands: [STATUS_COMMAND],
  read: ([status]) =>
    isRecord(status) ? troublesOf(listAt(status, "cluster-mesh", "clusters")) : undefined,
};

const OF_CACHE: Question<Troubles> = {
  subject: "KVStoreMesh's connections to peers",
  container: "kvstoremesh",
  commands: [["/usr/bin/clustermesh-apiserver", "kvstoremesh-dbg", "status", "-o", "json"]],
  read([output]) {
    const peers = listIn(output);
    return peers && troublesOf(peers);
  },
};

const LONGEST_NAME = 64;

export async function askAboutPeers(
  run: Run,
  namespace: string,
  { cluster, peers, kvStoreMesh }: Pick<MeshStatus, "cluster" | "peers" | "kvStoreMesh">,
  options: AskOptions,
): Promise<Pick<MeshStatus, "connections" | "errors" | "unchecked">> {
  const surveys = await Promise.all(
    [["agent", OF_AGENTS] as const, ...(kvStoreMesh ? [["mesh", OF_CACHE] as const] : [])].map(
      async ([component, question]) =>
        askPods(run, await readPods(run, workloadRef(component, namespace)), question, options),
    ),
  );
  const answers = surveys.flatMap((survey) => survey.answers);
  // One list of peers is often given to every cluster, and each leaves itself out.
  const expected = peers.filter(({ name, enabled }) => enabled && name !== cluster?.name);
  const names = new Set(expected.map(({ name }) => name));
  for (const { answer } of answers) for (const name of answer.keys()) names.add(name);

  const findings: Finding[] = surveys.flatMap((survey) => survey.failures);
  const connections = [...names].sort().map((name) => {
    let ready = 0;
    for (const { pod, answer } of answers) {
      const trouble = answer.has(name) ? answer.get(name) : "is not known to it yet";
      if (trouble) findings.push({ pod, isError: true, text: `peer ${name} ${trouble}` });
      else ready++;
    }
    return { name: printable(clip(name, LONGEST_NAME)), ready, answered: answers.length };
  });
  const { errors } = summarize(findings, run.secrets.mask);
  return { connections, errors, unchecked: surveys.flatMap((survey) => survey.unchecked) };
}

function troublesOf(peers: readonly unknown[]): Troubles {
  return new Map(peers.map((peer) => [textAt(peer, "name") ?? "", troubleOf(peer)]));
}

function troubleOf(peer: unknown): string | undefined {
  const is = (...path: string[]): boolean => fieldAt(peer, path) === true;
  if (is("ready")) return undefined;
  if (!is("connected")) return `is not connected: ${textAt(peer, "status") ?? "no reason"}`;
  if (is("config", "required") && !is("config", "retrieved")) {
    return "has not given its cluster configuration";
  }
  const behind = ["nodes", "endpoints", "identities", "services"].filter((p) => !is("synced", p));
  return behind.length > 0 ? `has not synced its ${behind.join(", ")}` : "is not ready";
}
