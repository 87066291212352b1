// An agent's own report of its health, judged by cilium-cli's rules.
import { count, isRecord } from "../../../core/internal.js";
import { fieldAt, listAt, numberAt, textAt } from "../../../manifest/internal.js";
import { AGENT_CONTAINER, type Question } from "./ask.js";
import type { Remark } from "./findings.js";

export const STATUS_COMMAND = ["cilium", "status", "-o", "json"];

const SUBSYSTEMS = {
  Cilium: ["cilium"],
  Health: ["cluster", "ciliumHealth"],
  Hubble: ["hubble"],
  Kubernetes: ["kubernetes"],
  Kvstore: ["kvstore"],
  "Certificate provider": ["auth-certificate-provider"],
};

export const HEALTH: Question<Remark[]> = {
  subject: "the agents' health",
  container: AGENT_CONTAINER,
  commands: [STATUS_COMMAND, ["cilium", "endpoint", "list", "-o", "json"]],
  read([status, endpoints]) {
    const list = listIn(endpoints);
    if (!isRecord(status) || !list) return undefined;
    return [...judgeSubsystems(status), ...judgeControllers(status), ...judgeEndpoints(list)];
  },
};

/** Go prints an empty list as `null`. */
export function listIn(output: unknown): readonly unknown[] | undefined {
  if (output === null) return [];
  return Array.isArray(output) ? output : undefined;
}

function judgeSubsystems(status: unknown): Remark[] {
  return Object.entries(SUBSYSTEMS).flatMap(([name, path]) => {
    const subsystem = fieldAt(status, path);
    const state = textAt(subsystem, "state")?.toLowerCase();
    if (state !== "failure" && state !== "warning") return [];
    return { isError: state === "failure", text: `${name}: ${textAt(subsystem, "msg") ?? state}` };
  });
}

function judgeControllers(status: unknown): Remark[] {
  return listAt(status, "controllers")
    .filter((each) => (numberAt(each, "status", "consecutive-failure-count") ?? 0) > 0)
    .map((each) => {
      const reason = textAt(each, "status", "last-failure-msg") ?? "no reason";
      return { isError: true, text: `controller ${textAt(each, "name")} is failing: ${reason}` };
    });
}

function judgeEndpoints(endpoints: readonly unknown[]): Remark[] {
  const unready = endpoints.filter((each) => textAt(each, "status", "state") !== "ready").length;
  return unready > 0 ? [{ isError: false, text: `${count(unready, "endpoint")} not ready` }] : [];
}
