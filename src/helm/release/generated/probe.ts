import { createHash } from "node:crypto";
import { hasCode, isShortOfMemory, type KubeObject } from "../../../core/internal.js";
import { stringifyJson, textAt } from "../../../manifest/internal.js";
import type { ReleaseFacts } from "../../render/context.js";
import { render, type Rendering, type RenderRequest } from "../../render/render.js";
import type { FunctionTable } from "../../template/function.js";
import { throwawayKeys } from "../../template/functions/crypto/keys.js";
import { isDict, isList, type Value } from "../../template/value.js";
import { valueAt } from "../../values/layer.js";
import type { Output } from "../history/revision.js";
import { fromRendering } from "../hooks/hooks.js";
import { type Document, documentsOf, type Pattern, patternsOf } from "./documents.js";
import { type Variant, withRecipes, withStandIns } from "./stand-ins.js";

export type ChartRequest = Omit<RenderRequest, "release">;

/** What a chart renders when its lookups find none of the release's own objects. */
interface BlindView {
  readonly patterns: readonly Pattern<Document>[];
  /** The own objects that it would have found, each with its live form. */
  readonly sought: ReadonlyMap<KubeObject, Value>;
}

interface Digest {
  readonly digest: string;
  /** Whether the chart looked up none of its own objects, so that nothing else can have changed. */
  readonly isComplete: boolean;
  /** The objects and hooks that it is the digest of. */
  readonly standIns: readonly KubeObject[];
}

/** The real render did not take a probe's path. A chart may insist on its own Secret in an upgrade. */
const REFUSALS = [
  "RENDER_FAILED",
  "LIMIT_EXCEEDED",
  "FORBIDDEN",
  "INVALID_PATCH",
  "INVALID_MANIFEST",
] as const;

export function outputOf({ manifest, hooks, notes }: Rendering): Output {
  return { manifest, hooks: hooks.map((hook) => fromRendering(hook).record), notes };
}

/** Renders a chart with stand-ins, to learn which parts of its output are generated. */
export class Probe {
  readonly #request: RenderRequest;
  #plain: Promise<Pattern<Document>[] | undefined> | undefined;

  constructor(request: ChartRequest, release: ReleaseFacts) {
    this.#request = {
      ...request,
      release,
      skipSchemaValidation: true,
      certificateKeys: throwawayKeys,
      onWarning: () => undefined,
    };
  }

  /** Undefined if the chart cannot be rendered so. */
  patterns(): Promise<Pattern<Document>[] | undefined> {
    return (this.#plain ??= this.#patterns((functions) => functions));
  }

  async blindView(own: readonly KubeObject[]): Promise<BlindView | undefined> {
    const sought = new Map<KubeObject, Value>();
    const patterns = await this.#patterns(this.#hiding(own, sought));
    return patterns && { patterns, sought };
  }

  /**
   * Stands for all that went into the output, but for what was generated and the release's own
   * objects. It shows a changed lookup even inside a hash or a certificate. Edits are left out,
   * since a new patch is no reason for a new password.
   */
  async digest(own: readonly KubeObject[]): Promise<Digest | undefined> {
    const sought = new Map<KubeObject, Value>();
    const hide = this.#hiding(own, sought);
    const rendering = await this.#render((functions) => hide(withStandIns(functions, 0)), {});
    if (!rendering) return undefined;
    const content = [rendering.objects, rendering.hooks.map(({ objects }) => objects)];
    const digest = createHash("sha256").update(stringifyJson(content)).digest("hex");
    return { digest, isComplete: sought.size === 0, standIns: content.flat(2) };
  }

  /** The objects and hooks that `digest` stands for, after the edits. */
  async editedStandIns(own: readonly KubeObject[]): Promise<KubeObject[] | undefined> {
    const hide = this.#hiding(own, new Map());
    const rendering = await this.#render((functions) => hide(withStandIns(functions, 0)));
    return rendering && [...rendering.objects, ...rendering.hooks.flatMap((hook) => hook.objects)];
  }

  /** The documents, with each generated part replaced by a word for how it is made. */
  async recipes(salt?: string): Promise<Document[] | undefined> {
    const rendering = await this.#render((functions) => withRecipes(functions, salt));
    return rendering && documentsOf(outputOf(rendering));
  }

  /** The objects and hooks of a rendering with real values, but keys that take no time. */
  async sample(adapt: Adapter): Promise<KubeObject[]> {
    const { objects = [], hooks = [] } = (await this.#render(adapt)) ?? {};
    return [...objects, ...hooks.flatMap((hook) => hook.objects)];
  }

  async #patterns(adapt: Adapter): Promise<Pattern<Document>[] | undefined> {
    // A chart that inspects what it generates may refuse a stand-in. Chance tells nearly as much.
    const variantOf = async (variant: Variant): Promise<Rendering | undefined> =>
      (await this.#render((functions) => adapt(withStandIns(functions, variant)))) ??
      this.#render(adapt);
    const [first, second] = await Promise.all([variantOf(0), variantOf(1)]);
    return first && second && patternsOf([outputOf(first), outputOf(second)]);
  }

  #render(adaptFunctions: Adapter, edits = this.#request.edits): Promise<Rendering | undefined> {
    return render({ ...this.#request, edits, adaptFunctions }).catch((error: unknown) => {
      // A want of memory says nothing of the chart, and must not cost the release its passwords.
      if (hasCode(error, ...REFUSALS) && !isShortOfMemory(error)) return undefined;
      throw error;
    });
  }

  #hiding(own: readonly KubeObject[], sought: Map<KubeObject, Value>): Adapter {
    const { release } = this.#request;
    const isHidden = (found: Value): boolean => {
      const object = own.find((each) => isSameObject(found, each, release));
      if (object) sought.set(object, found);
      return object !== undefined || belongsTo(found, release);
    };
    return ({ lookup, ...others }) => {
      if (!lookup) return others;
      const run = (...args: unknown[]): Value => {
        // A lookup never waits: see `withLookups`.
        const found = lookup.run(...args) as Value;
        const items = isDict(found) && args[3] === "" ? found.get("items") : undefined;
        if (!isDict(found) || !isList(items)) return isHidden(found) ? new Map() : found;
        return new Map([...found, ["items", items.filter((item) => !isHidden(item))]]);
      };
      return { ...others, lookup: { ...lookup, run } };
    };
  }
}

type Adapter = (functions: FunctionTable) => FunctionTable;

function isSameObject(found: Value, object: KubeObject, release: ReleaseFacts): boolean {
  if (!isDict(found) || found.get("kind") !== object.kind) return false;
  const namespace = textAt(object, "metadata", "namespace") ?? release.namespace;
  return (
    valueAt(found, "metadata.name") === textAt(object, "metadata", "name") &&
    (valueAt(found, "metadata.namespace") ?? namespace) === namespace
  );
}

/** Whether it is a record of the release, or an object that another of its revisions made. */
function belongsTo(found: Value, { name, namespace }: ReleaseFacts): boolean {
  if (!isDict(found)) return false;
  const marks = valueAt(found, "metadata.annotations");
  const isRecord =
    found.get("type") === "helm.sh/release.v1" && valueAt(found, "metadata.labels.name") === name;
  return (
    isRecord ||
    (isDict(marks) &&
      marks.get("meta.helm.sh/release-name") === name &&
      marks.get("meta.helm.sh/release-namespace") === namespace)
  );
}
