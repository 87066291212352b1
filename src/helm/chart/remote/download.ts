import { describeUrl, downloadFailed, ServerDownError } from "../../../client/internal.js";
import { optionError, printable } from "../../../core/internal.js";
import {
  type ChartDownloadOptions,
  isAddress,
  type RepositoryChart,
  repositoryName,
  type UrlChart,
} from "../source.js";
import { repositoryAt, repositoryCalled } from "../saved/repositories.js";
import { ChartCache, checkDigest, isDigest } from "./cache.js";
import { findInRegistry } from "./registry.js";
import { archiveAt, findInRepository, type Offer } from "./repository.js";
import { ChartServer, type Session } from "./server.js";
import { isPinned } from "./versions.js";

/**
 * Gets a chart's archive and hands it to `open`. A version can be published again, so the cache
 * serves only by digest, or when the server is down. Only an archive that opens is cached, so that
 * a captive portal's page is never kept.
 */
export async function withArchive<T>(
  source: RepositoryChart | UrlChart,
  session: Session,
  open: (archive: Buffer, where: string) => Promise<T>,
): Promise<T> {
  const location = await locate(source, session);
  const { where, identity, wanted } = location;
  const cache = source.cacheDir === false ? undefined : new ChartCache(source.cacheDir);
  const pinsFor = (version: string | undefined): string[] =>
    isPinned(version) || isDigest(version) ? [`${identity} ${version}`] : [];

  const [pin] = pinsFor(wanted);
  const known = pin === undefined ? source.digest : await cache?.digestAt(pin);
  const kept = (source.digest ?? known) === known ? await cache?.archive(known) : undefined;
  if (kept && (source.digest !== undefined || isDigest(wanted))) return open(kept, where);

  let offer: Offer;
  try {
    offer = await location.find();
  } catch (error) {
    if (!kept || !(error instanceof ServerDownError)) throw error;
    session.onWarning?.(
      `The cached copy of ${where} is used, since its server is down. ${error.message}`,
    );
    return open(kept, where);
  }
  const cached = kept && offer.digest === known ? kept : await cache?.archive(offer.digest);
  const archive = cached ?? (await offer.download());
  checkDigest(archive, offer.digest, where);
  checkDigest(archive, source.digest, where);
  const opened = await open(archive, where);
  if (archive !== kept) {
    await cache?.store(archive, [...new Set([wanted, offer.version])].flatMap(pinsFor));
  }
  return opened;
}

/** Where a chart is. No request is sent before `find`. */
interface Location {
  /** For messages. */
  readonly where: string;
  /** With a version, it tells this chart from every other. It holds no login, and only its hash is stored. */
  readonly identity: string;
  /** A version, a range or a manifest's digest. */
  readonly wanted?: string | undefined;
  find(): Promise<Offer>;
}

const OCI_PATH = /^\/([a-z\d][a-z\d._-]*(?:\/[a-z\d][a-z\d._-]*)*)(?::([\w.+-]+))?(?:@(.*))?$/;

async function locate(source: RepositoryChart | UrlChart, session: Session): Promise<Location> {
  const address = "url" in source ? source.url : source.repository;
  const savedName = repositoryName(address);
  const named = savedName === undefined ? undefined : await repositoryCalled(savedName);
  const url = new URL(named?.url ?? address);
  const connect = async (): Promise<ChartServer> =>
    ChartServer.open(url, source, session, named ?? (await repositoryAt(url, session.onWarning)));
  if ("url" in source) {
    if (url.protocol === "oci:") return inRegistry(url, undefined, source, session);
    const find = async (): Promise<Offer> => archiveAt(await connect(), url);
    return { where: describeUrl(url), identity: `${url.origin}${url.pathname}`, find };
  }
  const { name, version: wanted } = source;
  url.pathname = url.pathname.replace(/\/+$/, "");
  if (url.protocol === "oci:") {
    if (wanted !== undefined && /[:@]/.test(name)) {
      throw optionError(
        "The chart has a version, and a tag or a digest in its name. Give only one.",
      );
    }
    url.pathname += `/${name}`;
    return inRegistry(url, wanted, source, session);
  }
  const followOci = (address: string, version: string): Promise<Offer> => {
    if (!isAddress(address))
      throw downloadFailed(url, "its index has a broken link. Tell its owner");
    const target = new URL(address);
    // The login is for the repository, and not for a registry elsewhere that its index points to.
    const isSameOrigin = originOfRegistry(target, source) === url.origin;
    const options = isSameOrigin
      ? source
      : { ...source, credentials: undefined, clientCertificate: undefined };
    return inRegistry(target, version, options, session).find();
  };
  return {
    where: `${describeUrl(url).replace(/\/$/, "")}/${printable(name)}`,
    identity: `${url.origin}${url.pathname}${url.search} ${name}`,
    wanted,
    find: async () => findInRepository(await connect(), name, wanted, followOci),
  };
}

function inRegistry(
  url: URL,
  wanted: string | undefined,
  options: ChartDownloadOptions,
  session: Session,
): Location {
  const [, path, tag, pinned] = OCI_PATH.exec(url.pathname) ?? [];
  const isByDigest = wanted?.startsWith("sha256:");
  const [version, manifestDigest] = isByDigest ? [tag, wanted] : [tag ?? wanted, pinned];
  const address = originOfRegistry(url, options);
  if (
    !path ||
    !URL.canParse(address) ||
    (manifestDigest !== undefined && !isDigest(manifestDigest))
  ) {
    throw optionError(
      `${describeUrl(url)} is not the address of a chart. Write oci://host/path/name in lower ` +
        "case, with an optional :tag or @sha256:digest.",
    );
  }
  const baseUrl = Object.assign(new URL(address), {
    username: url.username,
    password: url.password,
  });
  return {
    where: `oci://${url.host}/${path}`,
    identity: `oci ${baseUrl.origin}/${path}`,
    wanted: manifestDigest ?? version,
    find: async () =>
      findInRegistry(await ChartServer.open(baseUrl, options, session), {
        path,
        version,
        manifestDigest,
      }),
  };
}

function originOfRegistry(url: URL, { plainHttp }: ChartDownloadOptions): string {
  // Docker Hub's registry is not at the name that people use for it.
  const host = url.host === "docker.io" ? "registry-1.docker.io" : url.host;
  return `${plainHttp ? "http" : "https"}://${host}`;
}
