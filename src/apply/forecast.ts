import type { KindRef, KubeObject, ObjectRef } from "../core/internal.js";
import { groupKind } from "../manifest/internal.js";
import type { Provider } from "./prepare/kinds.js";

/** An object that another part of the stack brings. */
export interface Brought {
  readonly part: string;
  readonly ref: ObjectRef;
  readonly manifest: KubeObject;
}

/** What a chart asks of the cluster. Another part of the stack may change the answer. */
export type Question =
  /** Whether `.Capabilities` has an API version or a kind. */
  | { readonly api: string; readonly isServed: boolean }
  /** The whole list of them. */
  | { readonly allApis: true }
  /** The name is empty for a list. */
  | { readonly lookup: ObjectRef; readonly isFound: boolean };

/** What the other parts of a stack bring to the cluster, as one part sees it. */
export interface Forecast {
  readonly hasCluster: boolean;
  /**
   * Their API versions and kinds, as `.Capabilities` lists them. A chart sees them all in the first
   * run, whatever the order of the parts, so the next run renders the same.
   */
  readonly apiVersions: readonly string[];
  /** The object, if it is another part's to write. */
  find(ref: ObjectRef): Brought | undefined;
  /** The objects that are yet to be written. An apply sees none, since it has waited for them. */
  readonly pending: readonly Brought[];
  /** Which of the pending objects brings a kind. */
  providerOf(kind: KindRef): Provider | undefined;
  note(question: Question): void;
}

/** Whether a lookup would find the object. A namespace is ignored for a kind that has none. */
export function isFoundBy(query: ObjectRef, ref: ObjectRef): boolean {
  if (ref.kind !== query.kind || groupKind(ref) !== groupKind(query)) return false;
  const isInNamespace = ref.namespace === undefined || ref.namespace === query.namespace;
  return query.name ? isInNamespace && ref.name === query.name : isInNamespace || !query.namespace;
}
