import { posix } from "node:path";
import {
  bodyOf,
  downloadFailed,
  isDenied,
  linkFrom,
  type Reply,
} from "../../../client/internal.js";
import { isRecord, KubewrightError } from "../../../core/internal.js";
import { fieldAt, listAt } from "../../../manifest/internal.js";
import { MAX_CHART_BYTES } from "../limits.js";
import { checkDigest, isDigest } from "./cache.js";
import { answerChallenge, jsonOf, MAX_DOCUMENT_BYTES } from "./challenge.js";
import type { Offer } from "./repository.js";
import type { ChartServer, Request } from "./server.js";
import { chooseVersion, isPinned, shortlist, type Versioned } from "./versions.js";

/** A chart in an OCI registry. */
interface RegistryReference {
  /** Such as `charts/web`. */
  readonly path: string;
  /** A tag or a range. */
  readonly version: string | undefined;
  /** Of the manifest. It beats the version. */
  readonly manifestDigest: string | undefined;
}

const MANIFEST_TYPES = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");
const CHART_TYPE = "application/vnd.cncf.helm.config.v1+json";
const TITLE = ["annotations", "org.opencontainers.image.title"];
const CHART_LAYER_TYPES: unknown[] = [
  "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
  "application/tar+gzip",
];
const MAX_INDEXED_MANIFESTS = 64;
const MAX_TAG_PAGES = 100;
const STRICT_VERSION = /^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}([-+]|$)/;
const TAG = /^\w[\w.+-]{0,127}$/;

/** Finds a chart in the registry at the server's address. */
export async function findInRegistry(
  server: ChartServer,
  chart: RegistryReference,
): Promise<Offer> {
  const registry = new Registry(server, chart.path);
  const where = `oci://${server.baseUrl.host}/${chart.path}`;
  const fromTags = async (): Promise<string> => {
    const versions: Versioned[] = [];
    for await (const tags of registry.tagPages()) {
      // Ranges skip tags that are not strict versions: a build number would look like a new
      // version.
      const page = tags
        .map((tag) => tag.replaceAll("_", "+"))
        .map((version) => ({ version, isOnlyByName: !STRICT_VERSION.test(version) }));
      versions.push(...shortlist(page, chart.version));
    }
    return chooseVersion(versions, chart.version, `The chart ${where}`).version;
  };
  // A tag cannot hold a plus.
  const manifestOf = (reference: string): Promise<Reply> =>
    registry.get(`manifests/${reference.replaceAll("+", "_")}`, { accept: MANIFEST_TYPES });

  const pinned = isPinned(chart.version) && TAG.test(chart.version) ? chart.version : undefined;
  let reference = chart.manifestDigest ?? pinned ?? (await fromTags());
  let reply = await manifestOf(reference);
  if (reply.status === 404 && reference === pinned) {
    reference = await fromTags();
    reply = await manifestOf(reference);
  }
  if (reply.status === 404) {
    throw new KubewrightError("CHART_NOT_FOUND", `${where} has no ${reference}. Check it.`);
  }
  checkDigest(bodyOf(reply), chart.manifestDigest, where);

  let budget = MAX_INDEXED_MANIFESTS;
  const layers = await chartLayersUnder(jsonOf(reply), async (digest) => {
    if (--budget < 0) {
      const excess = `lists over ${MAX_INDEXED_MANIFESTS} manifests, which is the limit`;
      throw new KubewrightError("LIMIT_EXCEEDED", `${where} ${excess}. Name one by its digest.`);
    }
    const member = await manifestOf(digest);
    checkDigest(bodyOf(member), digest, where);
    return jsonOf(member);
  });
  const digest = chooseLayer(layers, posix.basename(chart.path), where);
  return {
    digest,
    version: chart.manifestDigest ? undefined : reference,
    download: async () =>
      bodyOf(await registry.get(`blobs/${digest}`, { maxBytes: MAX_CHART_BYTES })),
  };
}

interface ChartLayer {
  readonly digest: string;
  /** The chart's name, as `helm push` records it. */
  readonly title: unknown;
}

/** The chart in a manifest, or those under an image index, which may list container images too. */
async function chartLayersUnder(
  manifest: unknown,
  read: (digest: string) => Promise<unknown>,
): Promise<ChartLayer[]> {
  const own = listAt(manifest, "layers")
    .filter(isRecord)
    .find(({ mediaType }) => CHART_LAYER_TYPES.includes(mediaType))?.digest;
  if (isDigest(own)) return [{ digest: own, title: fieldAt(manifest, TITLE) }];
  const members = listAt(manifest, "manifests").filter(isRecord);
  const declared = members.filter(({ artifactType }) => artifactType === CHART_TYPE);
  const layers: ChartLayer[] = [];
  for (const { digest } of declared.length > 0 ? declared : members) {
    if (isDigest(digest)) layers.push(...(await chartLayersUnder(await read(digest), read)));
  }
  return layers;
}

/** Of several charts, Helm takes whichever arrives last. Here only the name may decide. */
function chooseLayer(layers: readonly ChartLayer[], name: string, where: string): string {
  const named = layers.filter(({ title }) => title === name);
  const [only, ...others] = new Set(
    (named.length > 0 ? named : layers).map(({ digest }) => digest),
  );
  if (only !== undefined && others.length === 0) return only;
  const problem =
    only === undefined
      ? "is not a Helm chart: it may be a container image. Check the address."
      : "is an index of several charts. Name one by its manifest's digest, as in web@sha256:...";
  throw new KubewrightError("INVALID_CHART", `${where} ${problem}`);
}

/** One repository of a registry, which says how to log in when it first refuses a request. */
class Registry {
  #authorization: string | undefined;

  constructor(
    private readonly server: ChartServer,
    private readonly path: string,
  ) {}

  async get(link: string, options: Partial<Request> = {}): Promise<Reply> {
    const { server } = this;
    const { origin } = server.baseUrl;
    const request: Request = {
      url: linkFrom(new URL(`${origin}/v2/${this.path}/`), link),
      maxBytes: MAX_DOCUMENT_BYTES,
      // A registry redirects to storage with a signed address, which needs no login of ours.
      authorize: (url) => Promise.resolve(url.origin === origin ? this.#authorization : undefined),
      ...options,
    };
    const reply = await server.get(request);
    if (reply.status !== 401 || reply.url.origin !== origin) return reply;
    const { authorization, whyAnonymous } = await answerChallenge(server, reply, this.path);
    this.#authorization = authorization;
    const second = authorization === undefined ? reply : await server.get(request);
    if (whyAnonymous && isDenied(second.status)) throw whyAnonymous;
    return second;
  }

  async *tagPages(): AsyncGenerator<string[]> {
    let link: string | undefined = "tags/list";
    for (let page = 0; link !== undefined; page++) {
      const reply = await this.get(link);
      if (reply.status === 404) break;
      if (page === MAX_TAG_PAGES) {
        throw downloadFailed(reply.url, `it has over ${MAX_TAG_PAGES} pages. Pin a version`);
      }
      const tags = [fieldAt(jsonOf(reply), ["tags"])].flat();
      yield tags.filter((tag): tag is string => typeof tag === "string" && TAG.test(tag));
      const next = /<([^<>]+)>; *rel="?next/.exec(String(reply.headers.link))?.[1];
      link = next && linkFrom(reply.url, next).href;
    }
  }
}
