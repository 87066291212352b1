import { bodyOf, describeUrl, downloadFailed, linkFrom } from "../../../client/internal.js";
import { isRecord, KubewrightError, nearSpellings, printable } from "../../../core/internal.js";
import { fieldAt, MIB, parseYaml } from "../../../manifest/internal.js";
import { MAX_CHART_BYTES } from "../limits.js";
import type { ChartServer } from "./server.js";
import { chooseVersion } from "./versions.js";

/** An archive that a server offers. */
export interface Offer {
  /** What the server says the SHA-256 is, as `sha256:...`. */
  readonly digest?: string | undefined;
  readonly version?: string | undefined;
  download(): Promise<Buffer>;
}

const MAX_INDEX_BYTES = 256 * MIB;
/** As Helm asks. Some servers describe a file in JSON to a client that accepts anything. */
const ARCHIVE_TYPES = "application/gzip,application/octet-stream";

/** Finds a chart in the HTTP repository at the server's address. */
export async function findInRepository(
  server: ChartServer,
  name: string,
  wanted: string | undefined,
  followOci: (address: string, version: string) => Promise<Offer>,
): Promise<Offer> {
  const repository = `The repository ${describeUrl(server.baseUrl)}`;
  const url = new URL(server.baseUrl);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/index.yaml`;
  const reply = await server.getShared({ url, compress: true, maxBytes: MAX_INDEX_BYTES });
  if (reply.status === 404) {
    throw new KubewrightError("CHART_NOT_FOUND", `${repository} has no index.yaml. Check its URL.`);
  }
  const listing = readIndexSection(new TextDecoder().decode(bodyOf(reply)), name);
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
  const what = `The chart ${printable(name)} in ${describeUrl(server.baseUrl)}`;
  const { version, link, digest } = chooseVersion(entries, wanted, what);
  if (link.startsWith("oci://")) return followOci(link, version);
  const archive = linkFrom(url, link);
  // A repository's query, such as a signature, holds for the files beside its index too.
  if (!URL.canParse(link) && archive.origin === url.origin) archive.search ||= url.search;
  const hex = /^(?:sha256:)?([\da-f]{64})$/i.exec(String(digest))?.[1]?.toLowerCase();
  return { ...archiveAt(server, archive), version, digest: hex && `sha256:${hex}` };
}

export function archiveAt(server: ChartServer, url: URL): Offer {
  return {
    async download() {
      const reply = await server.get({ url, accept: ARCHIVE_TYPES, maxBytes: MAX_CHART_BYTES });
      if (reply.status !== 404) return bodyOf(reply);
      const message = `There is no chart at ${describeUrl(url)}. Check the address.`;
      throw new KubewrightError("CHART_NOT_FOUND", message);
    },
  };
}

/** What an index says of one chart: its entries if it has any, or else the charts that it has. */
type IndexSection =
  { readonly entries: readonly Record<string, unknown>[] } | { readonly names: readonly string[] };

/**
 * Undefined if the text is not an index. One can hold tens of megabytes on other charts, so where
 * it is laid out as Helm writes it, only the lines of this chart are parsed.
 */
export function readIndexSection(text: string, name: string): IndexSection | undefined {
  const sections = sectionsOf(text);
  const section = sections.get(name);
  if (sections.size > 0 && section === undefined) return { names: [...sections.keys()] };
  const charts = (section && tryParse(section)) ?? fieldAt(tryParse(text), ["entries"]);
  if (!isRecord(charts)) return undefined;
  const entries = fieldAt(charts, [name]);
  return Array.isArray(entries)
    ? { entries: entries.filter(isRecord) }
    : { names: Object.keys(charts) };
}

/** The lines of each chart under `entries:`. Empty for any other layout. */
function sectionsOf(text: string): Map<string, string> {
  const sections = new Map<string, string>();
  const opening = /^entries: *\r?\n(?=( +)[^\s#-])/m.exec(text);
  if (!opening) return sections;
  const indent = opening[1] ?? "";
  // A line at the depth of the charts' names, or one that ends `entries`.
  const boundary = new RegExp(String.raw`\n(?:${indent}[^\s#-].*|(?=[^\s#])|$)`, "g");
  boundary.lastIndex = opening.index;
  for (let match = boundary.exec(text); match && match[0] !== "\n";) {
    const name = /^\s+(["']?)([\w.+-]+)\1:/.exec(match[0])?.[2];
    if (name === undefined) return new Map();
    const next = boundary.exec(text);
    sections.set(name, text.slice(match.index, next ? next.index + 1 : undefined));
    match = next;
  }
  return sections;
}

function tryParse(text: string): unknown {
  try {
    return /^\s*\{\s*"/.test(text) ? JSON.parse(text) : parseYaml(text)[0];
  } catch {
    return undefined;
  }
}
