import { formatRef, listAt, textAt } from "../../../manifest/internal.js";
import type { Installation } from "../../installation.js";
import { workloadRef } from "../../workloads/components.js";
import { absentComponent } from "../status/component.js";
import { optionalInto, readComponent } from "../status/read.js";
import { readEndpoint } from "./endpoint.js";
import { type Member, readMember } from "./member.js";
import type { MeshStatus } from "./options.js";
import { NO_CLIENT_CERTIFICATE, readCredentials } from "./trust.js";
import { peersOf, usesApiServer, usesPeers } from "./values.js";

type ServerStatus = Pick<MeshStatus, "endpoint" | "kvStoreMesh" | "errors" | "warnings">;

const NO_SERVER: ServerStatus = { kvStoreMesh: false, errors: [], warnings: [] };

export async function readMeshStatus(
  installation: Installation,
  signal: AbortSignal,
): Promise<MeshStatus> {
  const member = await readMember(installation, signal);
  if (!member) return { enabled: false, ready: false, peers: [], ...NO_SERVER };
  const { name, id, maxClusters, installed } = member;
  const { config } = installed;
  const enabled = usesApiServer(config) || usesPeers(config);
  const server = usesApiServer(config) ? await readServer(member, signal) : NO_SERVER;
  return {
    enabled,
    ready: enabled && server.errors.length === 0,
    cluster: { name, id, maxClusters },
    peers: peersOf(config),
    ...server,
  };
}

/** With identities in an etcd of the user's own, peers go there and the chart makes no Service. */
function servesPeers({ settings }: Member): boolean {
  return (settings["identity-allocation-mode"] ?? "crd") === "crd";
}

async function readServer(member: Member, signal: AbortSignal): Promise<ServerStatus> {
  const { installation } = member;
  const ref = workloadRef("mesh", installation.namespace);
  const warnings: string[] = [];
  const [deployment, component = absentComponent(ref, true), endpoint, credentials] =
    await Promise.all([
      installation.cluster.get(ref, { signal }),
      readComponent(installation, "mesh", signal, optionalInto(warnings)),
      servesPeers(member) ? readEndpoint(installation, signal) : undefined,
      readCredentials(installation, signal),
    ]);
  const about = (text: string): string => `${formatRef(ref)}: ${text}`;
  const errors = component.errors.map(about);
  if (endpoint && "problem" in endpoint) errors.push(endpoint.problem);
  warnings.push(...component.warnings.map(about));
  if (endpoint && !credentials.hasClientCertificate) warnings.push(NO_CLIENT_CERTIFICATE);
  const containers = listAt(deployment, "spec", "template", "spec", "containers");
  return {
    ...(endpoint && "addresses" in endpoint && { endpoint }),
    kvStoreMesh: containers.some((container) => textAt(container, "name") === "kvstoremesh"),
    errors,
    warnings,
  };
}
