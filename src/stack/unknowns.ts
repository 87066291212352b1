// What a stack's plan cannot know, since it happens only while the earlier parts are applied.
import { type Brought, isFoundBy, type Plan, type Unchecked } from "../apply/internal.js";
import { type KubewrightError, type ObjectRef, printable } from "../core/internal.js";
import { formatRef, groupKind, identityOf } from "../manifest/internal.js";
import { inPart } from "./error.js";
import type { ForeseenPart } from "./foresee.js";
import { admitter, webhooksOf } from "./webhooks.js";

/** An object that a chart looked up in vain, and that may be there when its turn comes. */
export interface Missing {
  readonly ref: ObjectRef;
  /** The parts that may bring it, or whose workloads may. */
  readonly after: readonly string[];
  /** Set if the chart cannot be rendered without it. */
  readonly failure?: KubewrightError;
}

/**
 * The first of the absent objects whose content no manifest tells. A controller of a needed part may
 * make one, and the server completes one that a part brings, as with a Service's address.
 */
export function findMissing(
  { name, needs }: { name: string; needs: readonly string[] },
  absent: readonly ObjectRef[],
  pending: readonly Brought[],
): Missing | undefined {
  return absent.flatMap((ref): Missing | [] => {
    const brought = pending.find((one) => isFoundBy(ref, one.ref));
    if (brought) return statesAll(brought) ? [] : { ref: brought.ref, after: [brought.part] };
    // Charts look up their own objects, which are named after the release.
    return needs.length > 0 && ref.name && !ref.name.includes(name) ? { ref, after: needs } : [];
  })[0];
}

function statesAll({ ref, manifest }: Brought): boolean {
  const kind = groupKind(ref);
  if (kind === "Secret") return manifest["type"] !== "kubernetes.io/service-account-token";
  return kind === "ConfigMap";
}

/** A part and what it was planned to do. */
export interface Planned extends Pick<ForeseenPart, "outline" | "missing"> {
  readonly name: string;
  readonly plan: Plan;
}

/** A part's unchecked changes, with those that the other parts' changes put in doubt. */
export function uncheckedOf(part: Planned, all: readonly Planned[]): Unchecked[] {
  const { plan, missing } = part;
  const isComing = all.some(({ name, plan }) => missing?.after.includes(name) && plan.hasChanges);
  if (missing?.failure && !isComing) throw inPart(part.name, missing.failure);
  const ofLookup = missing && isComing ? lookupReason(missing) : undefined;
  if (missing?.failure) {
    const reason = `the part ${printable(part.name)} cannot be planned yet: ${ofLookup}. ${missing.failure.message}`;
    return [{ ref: missing.ref, cause: "pending-dependency", reason }];
  }
  const listed = new Set(plan.unchecked.map(({ ref }) => identityOf(ref)));
  const ofWebhook = webhookReasons(part, all);
  const doubtful = plan.changes.flatMap(({ action, ref }): Unchecked | [] => {
    if (listed.has(identityOf(ref))) return [];
    const isWritten = action === "create" || action === "update" || action === "replace";
    const reason = ofLookup ?? (isWritten ? ofWebhook(ref) : undefined);
    return reason === undefined ? [] : { ref, cause: "pending-dependency", reason };
  });
  return [...plan.unchecked, ...doubtful];
}

function lookupReason({ ref, after }: Missing): string {
  const parts = printable(after.join(" or "));
  return `the chart looks up ${formatRef(ref)}, which may come with the part ${parts}`;
}

/** A dry run does not pass through a webhook that another part is about to add or change. */
function webhookReasons(
  { name, outline }: Planned,
  all: readonly Planned[],
): (ref: ObjectRef) => string | undefined {
  const coming = all.flatMap((other) => (other.name === name ? [] : comingWebhooks(other)));
  if (coming.length === 0) return () => undefined;
  const admits = admitter(all.flatMap((one) => one.outline.objects.map((each) => each.manifest)));
  const objects = new Map(outline.objects.map((object) => [identityOf(object.ref), object]));
  return (ref) => {
    const object = objects.get(identityOf(ref));
    const found = object && coming.find(({ webhook }) => admits(webhook, object));
    return found && `${formatRef(found.ref)} of the part ${printable(found.part)} will admit it`;
  };
}

function comingWebhooks({
  name: part,
  outline,
  plan,
}: Planned): { part: string; ref: ObjectRef; webhook: unknown }[] {
  const changed = plan.changes.filter(
    (change) =>
      change.action === "create" ||
      ("fields" in change && change.fields.some(({ path }) => path.startsWith("webhooks"))),
  );
  const identities = new Set(changed.map(({ ref }) => identityOf(ref)));
  return outline.objects
    .filter(({ ref }) => identities.has(identityOf(ref)))
    .flatMap(({ ref, manifest }) =>
      webhooksOf(manifest).map((webhook) => ({ part, ref, webhook })),
    );
}
