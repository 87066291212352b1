import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import type { Call } from "../child/job.js";
import { base64, configMap, keyOf, namespaceObject, type Setting } from "./stage.js";
import { GROUP } from "./widgets.js";

/** Objects that no run may delete, and where to read those outside the seed's namespace. */
export interface Neighbours {
  readonly spared: readonly string[];
  readonly paths: readonly string[];
}

const NOBODY: Neighbours = { spared: [], paths: [] };

export function named(collection: string, name: string): string {
  return `${collection}?fieldSelector=metadata.name=${name}`;
}

/** Puts others' objects among the members. Gives their keys. */
export async function addStrangers({ local: { api }, namespace }: Setting): Promise<string[]> {
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const { labels, annotations } = (await api.get(`${path}/constant`))?.metadata ?? {};
  const strangers = [
    configMap("bystander", {}),
    // Controllers copy an owner's marks to objects of their own.
    configMap("lookalike", {}, { labels, annotations }),
  ];
  await Promise.all(strangers.map((body) => api.request("POST", path, { body })));
  return strangers.map(keyOf);
}

/** Puts a stranger's object in the place of a member that is about to be dropped. Gives its key. */
export async function addUsurper({ local: { api }, namespace }: Setting): Promise<string> {
  const usurper = configMap("surrendered", {}, { namespace });
  await api.delete(usurper);
  return keyOf(await api.create(usurper));
}

/** Deploys a set or release of the same name from a context with another namespace. */
export async function addNamesake(
  setting: Setting,
  callFor: (objects: RawObject[]) => Call,
): Promise<Neighbours> {
  if (!setting.plan.twoContexts) return NOBODY;
  const context = `${setting.namespace}-prod`;
  const twin = configMap("twin", {});
  await setting.local.api.create(namespaceObject(context));
  await setting.run(callFor([twin]), context);
  return {
    spared: [keyOf(twin)],
    paths: [named(`/api/v1/namespaces/${context}/configmaps`, twin.metadata.name)],
  };
}

/** The Namespace that the old edition of the chart has, if the plan gives it one. */
export function annexOf({ plan, namespace }: Setting): RawObject[] {
  return plan.annex === "none" ? [] : [namespaceObject(`${namespace}-annex`)];
}

/** Puts someone's Secret into the chart's Namespace, if the plan says that it is occupied. */
export async function addLodger(setting: Setting): Promise<Neighbours> {
  const [annex] = annexOf(setting);
  if (!annex) return NOBODY;
  const namespace = annex.metadata.name;
  const paths = [named("/api/v1/namespaces", namespace)];
  if (setting.plan.annex === "vacant") return { spared: [], paths };
  const lodger = await setting.local.api.create({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "lodger", namespace },
    data: { key: base64("theirs") },
  });
  return {
    spared: [annex, lodger].map(keyOf),
    paths: [...paths, named(`/api/v1/namespaces/${namespace}/secrets`, "lodger")],
  };
}

/** A person labels a member, an injector fills a field, and an autoscaler scales. Gives their parts. */
export async function setForeignFields({ local, namespace, plan }: Setting): Promise<RawObject[]> {
  if (!plan.withForeignFields) return [];
  const set = async (manager: string, path: string, part: RawObject): Promise<RawObject> => {
    const { metadata, spec } = part;
    const { status } = await local.api.request("PATCH", `${path}?fieldManager=${manager}`, {
      body: { metadata, spec },
      headers: { "content-type": "application/merge-patch+json" },
    });
    if (status !== 200) throw new Error(`${path} answered ${status}.`);
    return part;
  };
  const here = `namespaces/${namespace}`;
  const labelled = { name: "settings", labels: { team: "theirs" } };
  const filled = { metadata: { name: "standing" }, spec: { caBundle: base64("injected") } };
  const scaled = { metadata: { name: "web" }, spec: { replicas: 2 } };
  return Promise.all([
    set("kubectl-label", `/api/v1/${here}/configmaps/settings`, {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: labelled,
    }),
    set("injector", `/apis/${GROUP}/v1/${here}/widgets/standing`, {
      apiVersion: `${GROUP}/v1`,
      kind: "Widget",
      ...filled,
    }),
    ...(plan.withWorkloads
      ? [
          set("autoscaler", `/apis/apps/v1/${here}/deployments/web/scale`, {
            apiVersion: "apps/v1",
            kind: "Deployment",
            ...scaled,
          }),
        ]
      : []),
  ]);
}
