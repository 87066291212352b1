import { isRecord, optionError } from "../../../core/internal.js";
import { parseVersion } from "../../../helm/internal.js";
import { listAt, numberAt, textAt, withField } from "../../../manifest/internal.js";
import { refuse } from "../../guards/checks.js";
import {
  AWS_SCHEME,
  exposureOf,
  GLOBAL_ACCESS,
  hasMeshBalancer,
  INTERNAL_ANYWHERE,
  INTERNAL_BY_FLAVOR,
  internalAnnotations,
  MESH_SERVICE,
  meshAnnotations,
} from "../../values/balancer.js";
import type { Flavor } from "../../values/flavor.js";
import { mapAt, pathOf, settingAt, type Values, withSettings } from "../../values/tree.js";
import type { MeshEnableOptions, MeshPeer } from "./options.js";

/** Where a peer is reached, in the chart's words. */
export interface PeerEntry {
  readonly ips: readonly string[];
  readonly port: number;
}

const USE_API_SERVER = "clustermesh.useAPIServer";
const USE_PEERS = "clustermesh.config.enabled";
const PEERS = "clustermesh.config.clusters";
const CERTIFICATES = "clustermesh.apiserver.tls.auto";
const KV_STORE_MESH = "clustermesh.apiserver.kvstoremesh.enabled";

const RENEWED_BY_CRON_JOB = { enabled: true, method: "cronJob", schedule: "0 0 1 */4 *" };

/** The values that a call with `publicAddress` counts as stating. */
export const WITHOUT_INTERNAL_BALANCER: Values = withField<Values>(
  {},
  pathOf(`${MESH_SERVICE}.annotations`),
  Object.fromEntries(Object.keys(INTERNAL_ANYWHERE).map((key) => [key, null])),
);

export function withMeshEnabled(
  config: Values,
  flavor: Flavor,
  options: MeshEnableOptions,
): Values {
  const { kvStoreMesh } = options;
  const certificates = mapAt(config, CERTIFICATES);
  const needsMethod = certificates["method"] === undefined && certificates["enabled"] !== false;
  return withSettings(config, {
    [USE_API_SERVER]: true,
    [USE_PEERS]: true,
    [MESH_SERVICE]: serviceFor(config, flavor, options),
    ...(needsMethod && { [CERTIFICATES]: { ...RENEWED_BY_CRON_JOB, ...certificates } }),
    ...(kvStoreMesh !== undefined && { [KV_STORE_MESH]: kvStoreMesh }),
  });
}

function serviceFor(config: Values, flavor: Flavor, options: MeshEnableOptions): Values {
  const stored = mapAt(config, MESH_SERVICE);
  const usual = INTERNAL_BY_FLAVOR[flavor] && "LoadBalancer";
  const type = options.serviceType ?? (textAt(stored, "type") || usual);
  if (!type) {
    throw optionError(
      "The mesh has no default Service type outside GKE, AKS and EKS. Pass serviceType: LoadBalancer or NodePort.",
    );
  }
  if (type === "LoadBalancer") {
    const annotations = annotationsFor(config, flavor, options.publicAddress);
    const isBare = Object.keys(annotations).length === 0;
    return withField({ ...stored, type }, ["annotations"], isBare ? undefined : annotations);
  }
  if (!options.publicAddress) return { ...stored, type };
  const message = `publicAddress is for a load balancer, but the mesh's Service type is ${type}. Pass serviceType: LoadBalancer.`;
  throw optionError(message);
}

function annotationsFor(
  config: Values,
  flavor: Flavor,
  publicAddress: boolean | undefined,
): Values {
  const stored = meshAnnotations(config);
  const cloud = INTERNAL_BY_FLAVOR[flavor];
  const others = Object.fromEntries(
    Object.entries(stored).filter(([key]) => !Object.hasOwn(INTERNAL_ANYWHERE, key)),
  );
  if (publicAddress) {
    const rest = withField(others, [GLOBAL_ACCESS], undefined);
    // The AWS Load Balancer Controller makes an internal one by default.
    return flavor === "EKS" ? { ...rest, [AWS_SCHEME]: "internet-facing" } : rest;
  }
  const exposure = exposureOf(config);
  if (exposure === "internal") return { ...stored, ...cloud };
  if (publicAddress === undefined && (exposure === "public" || hasMeshBalancer(config))) {
    // Outside a known cloud, a balancer with no annotation is most likely on the local network.
    if (!cloud && !exposure) return stored;
    refuse([
      "The release's values give the mesh a public load balancer. Pass publicAddress: true to " +
        "keep it. Or pass false for an internal one, and connect its peers to the new address.",
    ]);
  }
  return { ...internalAnnotations(flavor), ...others };
}

export function withMeshDisabled(config: Values): Values {
  return withSettings(config, { [USE_API_SERVER]: false, [USE_PEERS]: false, [PEERS]: [] });
}

export function usesApiServer(config: Values): boolean {
  return settingAt(config, USE_API_SERVER) === true;
}

export function peersOf(config: Values): MeshPeer[] {
  return [...entriesOf(config)]
    .map(([name, entry]) => {
      const ips = listAt(entry, "ips").map(String);
      const address = textAt(entry, "address");
      const port = numberAt(entry, "port");
      return {
        name,
        addresses: ips.length === 0 && address ? [address] : ips,
        ...(port !== undefined && { port }),
        enabled: settingAt(config, USE_PEERS) === true && entry["enabled"] !== false,
      };
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Each peer replaces the entry of its name, in place, so that a repeat changes nothing. */
export function withPeers(
  config: Values,
  chartVersion: string,
  peers: ReadonlyMap<string, PeerEntry>,
): Values {
  const stored = entriesOf(config);
  const entries = new Map<string, object>([...stored, ...peers]);
  const asMap = stored.size > 0 ? isRecord(settingAt(config, PEERS)) : prefersMap(chartVersion);
  return withEntries(withSettings(config, { [USE_PEERS]: true }), entries, asMap);
}

export function withoutPeers(config: Values, names: readonly string[]): Values {
  const stored = [...entriesOf(config)];
  const kept = stored.filter(([name]) => !names.includes(name));
  if (kept.length === stored.length) return config;
  return withEntries(config, new Map(kept), isRecord(settingAt(config, PEERS)));
}

/** The chart takes a list of named entries or, in later versions, a map. */
function entriesOf(config: Values): Map<string, Values> {
  const stored = settingAt(config, PEERS);
  const pairs: [string, unknown][] = isRecord(stored)
    ? Object.entries(stored)
    : listAt(config, ...pathOf(PEERS)).map((entry) => [textAt(entry, "name") ?? "", entry]);
  return new Map(pairs.filter((pair): pair is [string, Values] => isRecord(pair[1])));
}

function withEntries(config: Values, entries: ReadonlyMap<string, object>, asMap: boolean): Values {
  const shaped = asMap
    ? Object.fromEntries(entries)
    : [...entries].map(([name, entry]) => ({ name, ...entry }));
  return withSettings(config, { [PEERS]: shaped });
}

function prefersMap(chartVersion: string): boolean {
  const version = parseVersion(chartVersion);
  return version !== undefined && (version.major > 1n || version.minor >= 20n);
}
