import { ServerDownError } from "../../../client/internal.js";
import type { RepositoryChart, UrlChart } from "../source.js";
import { ChartCache, checkDigest, isDigest } from "./cache.js";
import { locate } from "./locate.js";
import type { Offer } from "./repository.js";
import { isPinned } from "./versions.js";

/**
 * Gets a chart's archive and hands it to `open`. A version can be published again, so the cache
 * serves only by digest, or when the server is down. Only an archive that opens is cached, so that
 * a captive portal's page is never kept.
 */
export async function withArchive<T>(
  source: RepositoryChart | UrlChart,
  { signal, onWarning }: { signal: AbortSignal; onWarning?: (message: string) => void },
  open: (archive: Buffer, where: string) => Promise<T>,
): Promise<T> {
  const location = locate(source, signal);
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
    onWarning?.(`The cached copy of ${where} is used, since its server is down. ${error.message}`);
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
