// Finds the object that a name in a field meant before the build renamed things.
import type { MergeSchema } from "../../patch/internal.js";
import type { Resource } from "../resource.js";
import { type Gvk, selects } from "./field-spec.js";
import { currentId, earlierIds, type Id, Index } from "./ids.js";

/** What a field says of the object that it refers to. */
export interface Reference {
  readonly name: string;
  /** Each must select a kind that the object has had. */
  readonly kinds: readonly Gvk[];
  readonly namespace?: string | undefined;
}

/** The object that holds a reference. */
export interface Referrer {
  readonly resource: Resource;
  /** The namespaces of a RoleBinding's ServiceAccounts, which it can see into. */
  readonly subjectNamespaces: readonly string[];
}

/** Where to look. A scope is a namespace as objects state it, or one of the two marks. */
interface Search extends Omit<Reference, "namespace"> {
  readonly scope: string;
  readonly firstNamespace?: string | undefined;
  readonly accountsOnly: boolean;
}

const ANYWHERE = "/anywhere";
const CLUSTER = "/cluster";

function scopesOf(namespace: string): string[] {
  return namespace === "default" ? ["", "default"] : [namespace];
}

export class Referents {
  readonly #schema: MergeSchema;
  readonly #earlier = new Map<Resource, Id[]>();
  /** By an earlier name and the scope, or by that name and the first namespace. */
  readonly #byScope = new Index<Resource>();
  readonly #byFirstNamespace = new Index<Resource>();
  /** For each scope, the namespaces that its objects started in. */
  readonly #firstNamespaces = new Index<string>();
  readonly #names = new Set<string>();
  readonly #groups = new Map<string, Namesakes>();

  constructor(schema: MergeSchema) {
    this.#schema = schema;
  }

  /** All of them are added before the first search. */
  add(resource: Resource): void {
    const schema = this.#schema;
    const { object } = resource;
    const earlier = earlierIds(resource, schema);
    const { namespace } = earlier[0] ?? currentId(resource, schema);
    const own = schema.isClusterScoped(object) ? CLUSTER : (object.metadata.namespace ?? "");
    this.#earlier.set(resource, earlier);
    for (const scope of [own, ANYWHERE]) {
      this.#firstNamespaces.add(scope, namespace);
      for (const { name } of earlier) this.#byScope.add(`${scope}\n${name}`, resource);
    }
    for (const { name } of earlier) {
      this.#names.add(name);
      this.#byFirstNamespace.add(`${namespace}\n${name}`, resource);
    }
  }

  /** Several objects are narrowed to those that got the referrer's prefixes and suffixes. */
  find(reference: Reference, referrer: Referrer): readonly Resource[] {
    if (!this.#names.has(reference.name)) return [];
    const groups = this.#searches(reference, referrer).map((search) => this.#group(search));
    if (groups.reduce((sum, { all }) => sum + all.length, 0) < 2) {
      return groups.flatMap(({ all }) => all);
    }
    const { resource } = referrer;
    const likely = groups.flatMap((group) => group.withLikeAffixes(resource));
    if (likely.length < 2) return likely;
    return likely.filter((other) =>
      SIDES.every((side) => (other[side].length === 0) === (resource[side].length === 0)),
    );
  }

  #searches({ name, kinds, namespace }: Reference, referrer: Referrer): Search[] {
    const { object } = referrer.resource;
    const own = this.#schema.isClusterScoped(object)
      ? [ANYWHERE]
      : [CLUSTER, ...scopesOf(object.metadata.namespace || "default")];
    let scopes = own.includes(ANYWHERE)
      ? own
      : [...new Set([...own, ...referrer.subjectNamespaces])];
    // A stated namespace is the one that objects started in, if any in sight did.
    const isFirst =
      namespace !== undefined &&
      scopes.some((scope) => this.#firstNamespaces.get(scope).has(namespace));
    if (namespace !== undefined && !isFirst) {
      const stated = namespace === "" ? [] : scopesOf(namespace);
      scopes = stated.filter((scope) => own.includes(ANYWHERE) || scopes.includes(scope));
    }
    return scopes.map((scope) => ({
      name,
      kinds,
      scope,
      firstNamespace: isFirst ? namespace : undefined,
      accountsOnly: !own.includes(ANYWHERE) && !own.includes(scope),
    }));
  }

  #group(search: Search): Namesakes {
    const { name, kinds, scope, firstNamespace, accountsOnly } = search;
    const named =
      scope === ANYWHERE && firstNamespace !== undefined
        ? this.#byFirstNamespace.get(`${firstNamespace}\n${name}`)
        : this.#byScope.get(`${scope}\n${name}`);
    if (named.size === 0) return NONE;
    const key = JSON.stringify(search);
    let group = this.#groups.get(key);
    if (!group) {
      const isMeant = (resource: Resource): boolean => {
        const earlier = this.#earlier.get(resource) ?? [];
        return (
          kinds.every((kind) => earlier.some((id) => selects(kind, id))) &&
          (firstNamespace === undefined || firstNamespace === earlier[0]?.namespace) &&
          (!accountsOnly || resource.object.kind === "ServiceAccount")
        );
      };
      this.#groups.set(key, (group = new Namesakes([...named].filter(isMeant))));
    }
    return group;
  }
}

const SIDES = ["prefixes", "suffixes"] as const;

/** Objects that once had one name, as those of a base that many overlays use do. */
class Namesakes {
  readonly all: readonly Resource[];
  /** By the affixes of a side, and by each run of its outer ones. */
  readonly #whole = new Index<Resource>();
  readonly #outer = new Index<Resource>();

  constructor(all: readonly Resource[]) {
    this.all = all;
    for (const resource of all) {
      for (const side of SIDES) {
        const runs = outerRuns(resource, side);
        for (const run of runs) this.#outer.add(run, resource);
        this.#whole.add(runs[0] ?? "", resource);
      }
    }
  }

  /** On each side, the affixes of one of the two must be the outer ones of the other. */
  withLikeAffixes(referrer: Resource): Resource[] {
    const [fewer = [], more = []] = SIDES.map((side) => {
      const [whole = "", ...shorter] = outerRuns(referrer, side);
      return [this.#outer.get(whole), ...shorter.map((run) => this.#whole.get(run))];
    }).sort((a, b) => sizeOf(a) - sizeOf(b));
    return fewer.flatMap((set) => [...set]).filter((each) => more.some((set) => set.has(each)));
  }
}

const NONE = new Namesakes([]);

/** Keys for all the affixes of a side, for all but the innermost, and so on down to none. */
function outerRuns(resource: Resource, side: (typeof SIDES)[number]): string[] {
  const affixes = resource[side];
  return [...affixes, ""].map((_, start) => [side, ...affixes.slice(start)].join("\n"));
}

function sizeOf(sets: readonly ReadonlySet<unknown>[]): number {
  return sets.reduce((sum, { size }) => sum + size, 0);
}
