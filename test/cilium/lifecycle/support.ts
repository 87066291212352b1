import { X509Certificate } from "node:crypto";
import { Cilium } from "../../../src/cilium/index.js";
import type { ConnectOptions } from "../../../src/client/options.js";
import { connect } from "../../../src/cluster.js";
import type { TestCluster } from "../../support/cluster.js";
import { onTestFinished } from "vitest";

/** A `Cilium` with its own connection and its own list of warnings, for one test. */
export function ciliumOn(options: ConnectOptions) {
  const cluster = connect(options);
  const warnings: string[] = [];
  const events: unknown[] = [];
  cluster.on((event) => events.push(event));
  cluster.on("warning", ({ message }) => warnings.push(message));
  onTestFinished(() => cluster.close());
  return { cilium: new Cilium(cluster), warnings, events };
}

/** Each certificate in the namespace, by the name of its Secret. */
export async function certificatesIn({ api }: TestCluster) {
  const secrets = await api.list("/api/v1/namespaces/kube-system/secrets?labelSelector=!owner");
  const pairs = secrets.flatMap(({ metadata, data }) => {
    const { "ca.crt": authority, "tls.crt": own = authority } = (data ?? {}) as Record<
      string,
      string
    >;
    return own ? [[metadata.name, new X509Certificate(Buffer.from(own, "base64"))] as const] : [];
  });
  return Object.fromEntries(pairs);
}

export async function serialsIn(local: TestCluster) {
  const all = Object.entries(await certificatesIn(local));
  return Object.fromEntries(all.map(([name, { serialNumber }]) => [name, serialNumber]));
}
