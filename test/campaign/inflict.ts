import type { FaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import {
  gatewayPage,
  statusReply,
  tooManyRequests,
  type Fault,
  type FaultRule,
  type ProxiedRequest,
  type Reply,
} from "../../tools/local-cluster/faults.js";
import type { FaultKind, Moment, PlannedFault } from "./plan.js";
import { GROUP } from "./scenarios/widgets.js";
import type { Tokens } from "./tokens.js";

/** What a fault can reach besides its request. */
export interface Levers {
  readonly proxy: FaultProxy;
  readonly tokens: Tokens;
  abort(): void;
  kill(): void;
  /** Resolves once the API server is down. */
  crash(): Promise<void>;
}

type Verdict = ReturnType<FaultRule>;
type Strike = (request: ProxiedRequest, fault: PlannedFault, levers: Levers) => Verdict;

/** On odd forms the request lands first, so that the client cannot know what became of it. */
function beforeOrAfter(form: number, act: () => Fault | Promise<Fault>): Verdict {
  return form % 2 ? { after: act } : act();
}

function pick<T>(form: number, ...choices: T[]): T {
  return choices[Math.floor(form / 2) % choices.length]!;
}

const STRIKES: Record<PlannedFault["kind"], Strike> = {
  "429": (_, { form }) => tooManyRequests(pick(form, 0, 0, 1)),
  // Servers and webhooks quote what they were sent, which is how secrets get into errors.
  "5xx": ({ body }, { form }) => {
    const [code, reason] = pick<[number, string]>(
      form,
      [500, "InternalError"],
      [503, "ServiceUnavailable"],
      [504, "Timeout"],
    );
    return beforeOrAfter(form, () => statusReply(code, reason, `could not store ${body}`));
  },
  "gateway page": (_, { form }) =>
    beforeOrAfter(form, () => gatewayPage(pick(form, 502, 503, 504, 200))),
  "gateway 404": (_, { form }) =>
    pick<Reply>(
      form,
      gatewayPage(404),
      { status: 404, body: "default backend - 404" },
      { status: 404, body: { message: "no Route matched with those values" } },
    ),
  "reset before": () => "reset",
  "reset after": () => ({ after: () => "reset" }),
  silence: (_, { form }, { proxy }) =>
    beforeOrAfter(form, () => {
      if (pick(form, false, true)) proxy.silenceConnections();
      return "silence";
    }),
  "stale discovery": ({ headers }, { form }) => {
    delete headers["if-none-match"];
    return { after: ({ status, body }) => (status === 200 ? outdated(body, form) : undefined) };
  },
  // A lasting expiry leaves the token file as it is, so that renewing does not help.
  "expired token": (_, { times }, { tokens }) => tokens.expire({ renew: times < Infinity }),
  abort: (_, { form }, { abort }) => beforeOrAfter(form, () => void abort()),
  kill: (_, { form }, { kill }) => beforeOrAfter(form, () => void kill()),
  restart: (_, { form }, { crash }) => beforeOrAfter(form, () => crash().then(() => "reset")),
};

function appliesTo(kind: FaultKind, request: ProxiedRequest): boolean {
  if (kind === "stale discovery") return request.path === "/apis";
  return kind !== "reset after" || request.isWrite;
}

interface DiscoveryRoot {
  /** Before 1.27. */
  groups?: { name: string }[];
  items?: { metadata: { name: string }; versions: { version: string }[] }[];
}

/** The list of groups as it was before the campaign's CRDs, or with them marked as stale. */
function outdated(body: string, form: number): Reply {
  const root = JSON.parse(body) as DiscoveryRoot;
  const items = root.items?.flatMap<unknown>((group) => {
    if (!group.metadata.name.endsWith(GROUP)) return [group];
    const versions = group.versions.map(({ version }) => ({ version, freshness: "Stale" }));
    return form % 2 ? [{ ...group, versions }] : [];
  });
  const groups = root.groups?.filter(({ name }) => !name.endsWith(GROUP));
  return { status: 200, body: { ...root, items, groups } };
}

const PART_RECORD = /kubewright-set-[\w.-]+|sh\.helm\.release\.v1\.[\w-]+/;

/** Tells of each request in turn which moments have come with it. */
function watchMoments(): (request: ProxiedRequest) => Moment[] {
  const parts = new Set<string>();
  return ({ method, path, body, isWrite }) => {
    const [record] = (isWrite && PART_RECORD.exec(`${path} ${body}`)) || [];
    if (record) parts.add(record);
    const has: Record<Moment, boolean> = {
      "the first deletion": method === "DELETE",
      "the CRD's write": isWrite && path.includes("/customresourcedefinitions"),
      "the second part": parts.size === 2,
      "the third part": parts.size === 3,
    };
    return (Object.keys(has) as Moment[]).filter((moment) => has[moment]);
  };
}

/** The proxy's rule for a plan. Each fault that strikes is added to `struck`. */
export function inflict(
  faults: readonly PlannedFault[],
  levers: Levers,
  struck: Set<FaultKind>,
): FaultRule {
  const left = new Map(faults.map((fault) => [fault, fault.times]));
  let seen = 0;
  const passed = new Set<Moment>();
  const momentsOf = watchMoments();
  return (request) => {
    const position = seen++;
    for (const moment of momentsOf(request)) passed.add(moment);
    const refusal = levers.tokens.admit(request);
    if (refusal) return refusal;
    const fault = faults.find(
      (each) =>
        (typeof each.from === "number" ? position >= each.from : passed.has(each.from)) &&
        left.get(each)! > 0 &&
        appliesTo(each.kind, request),
    );
    if (!fault) return undefined;
    left.set(fault, left.get(fault)! - 1);
    struck.add(fault.kind);
    return STRIKES[fault.kind](request, fault, levers);
  };
}
