import {
  bodyOf,
  describeUrl,
  downloadFailed,
  linkFrom,
  type Reply,
} from "../../../client/internal.js";
import { isRecord, KubewrightError } from "../../../core/internal.js";
import { fieldAt, listAt, MIB } from "../../../manifest/internal.js";
import { MAX_CHART_BYTES } from "../limits.js";
import { isToken } from "../source.js";
import { checkDigest, isDigest } from "./cache.js";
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

const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";
const CHART_LAYER_TYPES: unknown[] = [
  "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
  "application/tar+gzip",
];
const MAX_DOCUMENT_BYTES = 4 * MIB;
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
    registry.get(`manifests/${reference.replaceAll("+", "_")}`, { accept: MANIFEST_TYPE });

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

  const digest = listAt(jsonOf(reply), "layers")
    .filter(isRecord)
    .find(({ mediaType }) => CHART_LAYER_TYPES.includes(mediaType))?.digest;
  if (!isDigest(digest)) {
    throw new KubewrightError(
      "INVALID_CHART",
      `${where} is not a Helm chart: it may be a container image. Check the address.`,
    );
  }
  return {
    digest,
    version: chart.manifestDigest ? undefined : reference,
    download: async () =>
      bodyOf(await registry.get(`blobs/${digest}`, { maxBytes: MAX_CHART_BYTES })),
  };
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
    this.#authorization = await this.answer(reply);
    return this.#authorization === undefined ? reply : server.get(request);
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

  /** Answers the challenge of a 401 with an Authorization header. */
  private async answer({ url, headers }: Reply): Promise<string | undefined> {
    const login = await this.server.loginFor(url);
    const challenge = headers["www-authenticate"] ?? "";
    if (!/^bearer /i.test(challenge) || login?.startsWith("Bearer ")) return login;

    const parameter = (name: string): string | undefined => {
      const match = new RegExp(String.raw`\b${name}=(?:"([^"]*)"|([^\s,]*))`, "i").exec(challenge);
      return match?.[1] ?? match?.[2];
    };
    const realm = linkFrom(url, parameter("realm") ?? "");
    const service = parameter("service");
    if (service !== undefined) realm.searchParams.set("service", service);
    realm.searchParams.set("scope", parameter("scope") ?? `repository:${this.path}:pull`);
    const grant = jsonOf(
      await this.server.get({
        url: realm,
        maxBytes: MAX_DOCUMENT_BYTES,
        authorize: ({ origin }) => Promise.resolve(origin === realm.origin ? login : undefined),
      }),
    );
    const token = [fieldAt(grant, ["token"]), fieldAt(grant, ["access_token"])].find(isToken);
    if (token !== undefined) return `Bearer ${token}`;
    throw downloadFailed(url, `${describeUrl(realm)} gave no token. Check the credentials`);
  }
}

function jsonOf(reply: Reply): unknown {
  const body = bodyOf(reply);
  try {
    return JSON.parse(body.toString());
  } catch {
    throw downloadFailed(reply.url, "the answer is not JSON. Check that this is an OCI registry");
  }
}
