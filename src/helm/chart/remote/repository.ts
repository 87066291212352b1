import { KubewrightError, nearSpellings, printable } from "../../../core/internal.js";
import { MIB } from "../../../manifest/internal.js";
import { MAX_CHART_BYTES } from "../limits.js";
import { bodyOf, describeUrl, downloadFailed, linkFrom } from "./http.js";
import { readIndex } from "./repository-index.js";
import type { Session } from "./session.js";
import { chooseVersion } from "./versions.js";

/** An archive that a server offers. */
export interface Offer {
  /** What the server says the SHA-256 is, as `sha256:...`. */
  readonly digest?: string | undefined;
  readonly version?: string | undefined;
  download(): Promise<Buffer>;
}

const MAX_INDEX_BYTES = 256 * MIB;

/** Finds a chart in the HTTP repository at the session's address. */
export async function findInRepository(
  session: Session,
  name: string,
  wanted: string | undefined,
  followOci: (address: string, version: string) => Promise<Offer>,
): Promise<Offer> {
  const repository = `The repository ${describeUrl(session.home)}`;
  const url = new URL(session.home);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/index.yaml`;
  const reply = await session.get({ url, compress: true, maxBytes: MAX_INDEX_BYTES });
  if (reply.status === 404) {
    throw new KubewrightError("CHART_NOT_FOUND", `${repository} has no index.yaml. Check its URL.`);
  }
  const listing = readIndex(new TextDecoder().decode(bodyOf(reply)), name);
  if (!listing) {
    throw downloadFailed(url, "it is not an index of charts. Check the repository's URL");
  }
  if ("names" in listing) {
    const [near] = nearSpellings(name, listing.names);
    const advice = near === undefined ? "Check the name." : `Did you mean ${printable(near)}?`;
    const message = `${repository} has no chart called ${printable(name)}. ${advice}`;
    throw new KubewrightError("CHART_NOT_FOUND", message);
  }

  const entries = listing.entries.flatMap(({ version, urls, digest }) =>
    Array.isArray(urls) && typeof urls[0] === "string"
      ? [{ version: String(version), link: urls[0], digest }]
      : [],
  );
  const what = `The chart ${printable(name)} in ${describeUrl(session.home)}`;
  const { version, link, digest } = chooseVersion(entries, wanted, what);
  if (link.startsWith("oci://")) return followOci(link, version);
  const archive = linkFrom(url, link);
  // A repository's query, such as a signature, holds for the files beside its index too.
  if (!URL.canParse(link) && archive.origin === url.origin) archive.search ||= url.search;
  const hex = /^(?:sha256:)?([\da-f]{64})$/i.exec(String(digest))?.[1]?.toLowerCase();
  return { ...archiveAt(session, archive), version, digest: hex && `sha256:${hex}` };
}

export function archiveAt(session: Session, url: URL): Offer {
  return {
    async download() {
      const reply = await session.get({ url, maxBytes: MAX_CHART_BYTES });
      if (reply.status !== 404) return bodyOf(reply);
      const message = `There is no chart at ${describeUrl(url)}. Check the address.`;
      throw new KubewrightError("CHART_NOT_FOUND", message);
    },
  };
}
