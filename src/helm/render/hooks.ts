import { isRecord, type KubeObject } from "../../core/internal.js";
import { fieldAt } from "../../manifest/internal.js";
import type { RenderedDocument } from "./documents.js";

const HOOK_EVENTS = [
  "pre-install",
  "post-install",
  "pre-upgrade",
  "post-upgrade",
  "pre-rollback",
  "post-rollback",
  "pre-delete",
  "post-delete",
  "test",
] as const;

type HookEvent = (typeof HOOK_EVENTS)[number];

/** A document with a `helm.sh/hook` annotation, with all that a release record says of it. */
export interface RenderedHook {
  readonly name: string;
  readonly kind: string;
  readonly path: string;
  /** The document's text. */
  readonly manifest: string;
  readonly events: readonly HookEvent[];
  readonly weight: number;
  /** In lower case, unknown words included. Empty means `before-hook-creation`. */
  readonly deletePolicies: readonly string[];
  readonly outputLogPolicies: readonly string[];
  readonly objects: readonly KubeObject[];
}

export function isHook(document: RenderedDocument): boolean {
  return annotation(document, "helm.sh/hook") !== undefined;
}

/** Undefined if it names an event that does not exist, for which Helm drops the document. */
export function readHook(document: RenderedDocument): RenderedHook | undefined {
  const words = (key: string): string[] =>
    annotation(document, key)
      ?.split(",")
      .map((word) => word.trim().toLowerCase()) ?? [];
  const events = words("helm.sh/hook").map((word) => (word === "test-success" ? "test" : word));
  if (!events.every(isEvent)) return undefined;
  const weight = annotation(document, "helm.sh/hook-weight") ?? "";
  return {
    name: textOf(fieldAt(document.head, ["metadata", "name"])),
    kind: kindOf(document),
    path: document.path,
    manifest: document.text,
    events,
    weight: /^[+-]?\d{1,15}$/.test(weight) ? Number(weight) : 0,
    deletePolicies: words("helm.sh/hook-delete-policy"),
    outputLogPolicies: words("helm.sh/hook-output-log-policy"),
    objects: document.objects,
  };
}

export function kindOf({ head }: RenderedDocument): string {
  return textOf(head?.kind);
}

function isEvent(word: string): word is HookEvent {
  return (HOOK_EVENTS as readonly string[]).includes(word);
}

function annotation({ head }: RenderedDocument, key: string): string | undefined {
  const annotations = fieldAt(head, ["metadata", "annotations"]);
  return isRecord(annotations) && key in annotations ? textOf(annotations[key]) : undefined;
}

/** Helm reads these fields as text even where YAML says number. */
function textOf(value: unknown): string {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return typeof value === "string" ? value : "";
}
