import type { RepositoryChart, UrlChart } from "../source.js";
import { ChartCache } from "./cache.js";
import { checkDigest, isDigest } from "./digest.js";
import { locate } from "./locate.js";
import { isPinned } from "./versions.js";

/**
 * Gets a chart's archive, from the cache if it can, and hands it to `open`. Only an archive that
 * opens is cached, so that a captive portal's page is never taken for a pinned version.
 */
export async function withArchive<T>(
  source: RepositoryChart | UrlChart,
  signal: AbortSignal,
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
  if (kept) return open(kept, where);

  const offer = await location.find();
  const archive = (await cache?.archive(offer.digest)) ?? (await offer.download());
  checkDigest(archive, offer.digest, where);
  checkDigest(archive, source.digest, where);
  const opened = await open(archive, where);
  await cache?.store(archive, [...new Set([wanted, offer.version])].flatMap(pinsFor));
  return opened;
}
