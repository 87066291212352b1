// Checks custom resources against the CRDs that are yet to be written, which no dry run can do.
import {
  bulletList,
  giveWay,
  ignoring,
  type KubeObject,
  KubewrightError,
  printable,
} from "../../core/internal.js";
import {
  fieldAt,
  formatFieldPath,
  groupKind,
  groupOf,
  listAt,
  sourceOf,
} from "../../manifest/internal.js";
import type { SchemaFault } from "../../schema/internal.js";
import { throwIfAny } from "../parallel.js";
import type { Run } from "../run.js";
import { desiredForCreate, planUpdate, predictUpdate } from "../write/desired.js";
import { formatTarget, isTerminating, type Target } from "./target.js";

const MUTATORS = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "MutatingWebhookConfiguration",
};

/** What a schema says of one target. */
interface Verdict {
  readonly target: Target;
  readonly faults: readonly SchemaFault[];
}

/** How to ask the cluster, if there is one. */
interface Inquiries {
  /** Gives the live object of a target that was not read. Only a fault makes it matter. */
  readonly readLive?: (target: Target) => Promise<KubeObject | undefined>;
  readonly hasCluster: boolean;
  /** The CRD that a target will meet, if the server does not have it yet. */
  readonly crdOf?: (target: Target) => KubeObject | undefined;
}

/** Refuses what the server will refuse once it has the CRDs. Notes on the rest what was left out. */
export async function checkSchemas(
  run: Run,
  targets: readonly Target[],
  { readLive, hasCluster, crdOf = ({ provider }) => provider?.definition?.crd }: Inquiries,
): Promise<readonly Target[]> {
  if (!targets.some(crdOf)) return targets;
  const judge = async (target: Target): Promise<Verdict> => {
    const crd = crdOf(target);
    if (!crd) return { target, faults: [] };
    const verdict = await verdictOf(run, target, crd);
    const live = verdict.faults.length > 0 && (await readLive?.(target));
    return live ? verdictOf(run, { ...target, live }, crd) : verdict;
  };
  const verdicts = await Promise.all(targets.map(judge));
  const faulty = verdicts.filter(({ faults }) => faults.length > 0);
  const mutators = faulty.length > 0 ? await findMutators(run, targets, hasCluster) : [];
  throwIfAny(faulty.flatMap((verdict) => refusalOf(verdict, mutators) ?? []));
  return verdicts.map(({ target }) => target);
}

async function verdictOf(
  { settings, signal }: Run,
  target: Target,
  crd: KubeObject,
): Promise<Verdict> {
  const { checkCustomResource } = await import("./schema-check.js");
  await giveWay(signal);
  const live = isTerminating(target.live) ? undefined : target.live;
  const object = live
    ? predictUpdate(planUpdate(target, live, settings), settings)
    : desiredForCreate(target, settings);
  const { faults, unchecked } = await checkCustomResource(crd, object, live);
  return { target: { ...target, beyondSchema: unchecked }, faults };
}

/** The webhooks that may fill in a field. Undefined if those of the cluster may not be read. */
async function findMutators(
  { cluster, forecast, signal }: Run,
  targets: readonly Target[],
  hasCluster: boolean,
): Promise<KubeObject[] | undefined> {
  const coming = [...targets, ...(forecast?.pending ?? [])]
    .filter(({ ref }) => groupKind(ref) === groupKind(MUTATORS))
    .map(({ manifest }) => manifest);
  if (!hasCluster) return coming;
  const present = await cluster.list(MUTATORS, { signal }).catch(ignoring("FORBIDDEN"));
  return present && [...coming, ...present];
}

function refusalOf(
  { target, faults }: Verdict,
  mutators: readonly KubeObject[] | undefined,
): KubewrightError | undefined {
  const { ref, manifest, provider } = target;
  const groups = ["*", groupOf(ref.apiVersion)];
  const mayBeFilled =
    mutators?.some((one) => groupsOf(one).some((g) => groups.includes(g))) ?? true;
  const firm = mayBeFilled ? faults.filter(({ path }) => fieldAt(manifest, path)) : faults;
  if (firm.length === 0) return undefined;
  const source = sourceOf(manifest, firm[0]?.path);
  const details = firm.map(({ path, message }) =>
    printable(`${formatFieldPath(path)}: ${message}`),
  );
  const heading = `${formatTarget(target, source)} does not fit the schema of the CRD ${printable(provider?.ref.name ?? "")}:`;
  return new KubewrightError("INVALID_OBJECT", `${heading}\n${bulletList(details)}`, {
    ref,
    source,
  });
}

function groupsOf(configuration: KubeObject): string[] {
  return listAt(configuration, "webhooks")
    .flatMap((webhook) => listAt(webhook, "rules"))
    .flatMap((rule) => listAt(rule, "apiGroups").map(String));
}
