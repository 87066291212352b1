import type { ApiResource } from "../client/internal.js";
import { type KindRef, KubewrightError, nearSpellings, printable } from "../core/internal.js";
import { groupOf } from "../manifest/internal.js";
import type { GroupVersion } from "./reader.js";

const MOST_SUGGESTIONS = 3;

/** What the server served at one moment. */
export class Catalog {
  readonly resources: readonly ApiResource[];
  /** The API versions that exist but could not be read. */
  readonly unavailable: readonly string[];
  readonly #versions: readonly GroupVersion[];
  /** Each group's preferred version comes first. */
  readonly #byKind = new Map<string, ApiResource[]>();

  constructor(versions: readonly GroupVersion[]) {
    this.#versions = versions;
    this.resources = versions.flatMap(({ resources }) => resources ?? []);
    this.unavailable = versions.flatMap(({ apiVersion, resources }) =>
      resources ? [] : [apiVersion],
    );
    // Of two resources with one kind, the one that stores objects comes first. OpenShift's other
    // Template can only be posted to: https://github.com/openshift/origin/issues/21668
    const stored = (resource: ApiResource): number => Number(resource.verbs.includes("get"));
    for (const { resources = [] } of versions) {
      for (const resource of resources.toSorted((a, b) => stored(b) - stored(a))) {
        this.#byKind.set(resource.kind, [...this.#named(resource.kind), resource]);
      }
    }
  }

  find({ apiVersion, kind }: KindRef): ApiResource | undefined {
    return this.#named(kind).find((resource) => resource.apiVersion === apiVersion);
  }

  findInGroup(group: string, kind: string): ApiResource | undefined {
    return this.#named(kind).find((resource) => groupOf(resource.apiVersion) === group);
  }

  /** A copy of the catalog with these versions replaced. */
  updatedWith(versions: readonly GroupVersion[]): Catalog {
    const byName = new Map([...this.#versions, ...versions].map((each) => [each.apiVersion, each]));
    return new Catalog([...byName.values()]);
  }

  unknownKindError({ apiVersion, kind }: KindRef): KubewrightError {
    const problem = `The cluster does not serve ${kind} in ${apiVersion}.`;
    return new KubewrightError(
      "UNKNOWN_KIND",
      printable(`${problem} ${this.#advice({ apiVersion, kind })}`),
    );
  }

  #advice({ apiVersion, kind }: KindRef): string {
    const servedIn = this.#named(kind).map((resource) => resource.apiVersion);
    if (servedIn.length > 0) return `It serves that kind in ${servedIn.join(", ")}.`;
    const near = nearSpellings(kind, this.#byKind.keys())
      .flatMap((name) => this.find({ apiVersion, kind: name }) ?? this.#named(name).slice(0, 1))
      .slice(0, MOST_SUGGESTIONS)
      .map((resource) => `${resource.kind} (${resource.apiVersion})`);
    return near.length > 0
      ? `Did you mean ${near.join(" or ")}?`
      : "Check the spelling, or install its CustomResourceDefinition first.";
  }

  #named(kind: string): readonly ApiResource[] {
    return this.#byKind.get(kind) ?? [];
  }
}

const BUILT_IN_GROUPS: ReadonlySet<string> = new Set([
  "",
  "admissionregistration.k8s.io",
  "apiextensions.k8s.io",
  "apiregistration.k8s.io",
  "apps",
  "authentication.k8s.io",
  "authorization.k8s.io",
  "autoscaling",
  "batch",
  "certificates.k8s.io",
  "coordination.k8s.io",
  "discovery.k8s.io",
  "events.k8s.io",
  "extensions",
  "flowcontrol.apiserver.k8s.io",
  "internal.apiserver.k8s.io",
  "networking.k8s.io",
  "node.k8s.io",
  "policy",
  "rbac.authorization.k8s.io",
  "resource.k8s.io",
  "scheduling.k8s.io",
  "storage.k8s.io",
  "storagemigration.k8s.io",
]);

/**
 * Whether kube-apiserver itself serves the group, or once did, so that no operator will add to it.
 * The suffix does not tell: `snapshot.storage.k8s.io` comes from CRDs.
 */
export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN_GROUPS.has(group);
}
