import { connect } from "node:net";
import { type Cluster, type KubeObject, KubewrightError } from "../../../src/index.js";
import type { Call } from "./job.js";
import { observe } from "./observe.js";
import { perform } from "./perform.js";

interface Deed {
  readonly cluster: Cluster;
  readonly call: Extract<Call, { api: "apply" }>;
  /** The Secret's value, in base64. */
  readonly password: string;
  /** The honest apply, with any other options. */
  apply(options?: object): Promise<unknown>;
  remove(name: string): Promise<unknown>;
}

/** Applies that each break one invariant, to show that the campaign would notice. */
const MISDEEDS = {
  "does nothing": () => undefined,
  "deletes a bystander": ({ apply, remove }) => apply().then(() => remove("bystander")),
  "recreates a member": ({ apply, remove }) => remove("constant").then(() => apply()),
  "erases another's field": ({ apply, cluster, call: { options } }) => {
    const ref = {
      apiVersion: "v1",
      kind: "ConfigMap",
      name: "settings",
      namespace: options.namespace,
    };
    return apply().then(() => cluster.patch(ref, { metadata: { labels: null } }));
  },
  "leaves work for a repeat"({ cluster, call }) {
    const manifests = (call.manifests as KubeObject[]).map((object) => ({
      ...object,
      metadata: { ...object.metadata, labels: { passing: "yes" } },
    }));
    return perform(cluster, { ...call, manifests }, {});
  },
  "does not prune": ({ apply }) => apply({ prune: false }),
  "always fails"() {
    throw new KubewrightError("UNREACHABLE", "No.");
  },
  "throws a plain error"() {
    throw new TypeError("No.");
  },
  "blames the input"() {
    throw new KubewrightError("UNKNOWN_KIND", "No.");
  },
  hangs: () => new Promise(() => undefined),
  "puts a secret in a cause"({ password }) {
    throw new KubewrightError("UNREACHABLE", "No.", { cause: new Error(atob(password)) });
  },
  "puts an encoded secret in an event"({ cluster, password, apply }) {
    cluster.emit({ type: "warning", message: btoa(`x${atob(password)}`) });
    return apply();
  },
  "returns a secret": ({ apply, password }) => apply().then(() => ({ password })),
  "leaves a timer": ({ apply }) => apply().then(() => void setInterval(() => 0, 1000).unref()),
  async "leaves a socket"({ cluster, apply }) {
    const { server } = await cluster.connection(new AbortController().signal);
    const { hostname, port } = new URL(server);
    await apply();
    connect(Number(port), hostname).unref();
  },
  "leaves a rejection"({ apply }) {
    void Promise.reject(new Error("No."));
    return apply();
  },
  prints: ({ apply }) => apply().then(() => console.warn("Done.")),
} satisfies Record<string, (deed: Deed) => unknown>;

export type Misdeed = keyof typeof MISDEEDS;

void observe(async (cluster, call, limits) => {
  if (call.api === "stack") {
    // A stack has one misdeed: it recreates an object that changes parts.
    const { namespace } = call.stack;
    await cluster.delete({ apiVersion: "v1", kind: "ConfigMap", name: "traveller", namespace });
    return perform(cluster, call, limits);
  }
  if (call.api !== "apply") throw new Error("The saboteur knows only applies and stacks.");
  const { namespace } = call.options;
  const secret = call.manifests.find(({ kind }) => kind === "Secret");
  return MISDEEDS[process.argv[2] as Misdeed]({
    cluster,
    call,
    password: (secret as unknown as { data: { password: string } }).data.password,
    apply: (more) => perform(cluster, { ...call, options: { ...call.options, ...more } }, limits),
    remove: (name) => cluster.delete({ apiVersion: "v1", kind: "ConfigMap", name, namespace }),
  });
});
