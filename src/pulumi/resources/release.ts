import { formatOwner, type Plan, type Run } from "../../apply/internal.js";
import { isRecord, type ObjectRef, withDeadline } from "../../core/internal.js";
import {
  type Chart,
  type ChartCredentials,
  expandSource,
  layerToObject,
  loadChart,
  type LocalChart,
  readRelease,
  readValues,
  type RepositoryChart,
  type UrlChart,
  type ValuesOptions,
} from "../../helm/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { type ResourceDecryptOptions, withDecrypt } from "../inputs/decrypt.js";
import { type Form, type Forms, PLAIN, SECRET_CONTENT, WRITE_FORMS } from "../inputs/wire.js";
import type { Job, NamespacedName } from "../provider/adapter.js";

/** A path from the program's folder, a URL, or a chart in a repository. */
export type PlainChartSource =
  | string
  | Omit<LocalChart, "credentials">
  | ((Omit<RepositoryChart, "credentials"> | Omit<UrlChart, "credentials">) & {
      /** With a login, all of `chart` is a secret. */
      readonly credentials?: ChartCredentials;
    });

type ReleaseJob = Job<unknown, NamespacedName>;

interface ReleaseInputs extends ValuesOptions, ResourceDecryptOptions {
  readonly chart?: PlainChartSource;
}

/** Each is listed, so that a new way to give values cannot end up unencrypted. */
const VALUES_FORMS: Required<Forms<Omit<ValuesOptions, "decrypt">>> = {
  valuesFiles: PLAIN,
  values: SECRET_CONTENT,
  setJsonValues: SECRET_CONTENT,
  setValues: SECRET_CONTENT,
  setStringValues: SECRET_CONTENT,
  setFileValues: PLAIN,
  setLiteralValues: SECRET_CONTENT,
};

/** Readable, so that a preview shows a change of version. A secret if it may hold a login. */
const CHART: Form = { isSecret: mayHoldLogin };

export const RELEASE_FORMS = {
  ...WRITE_FORMS,
  ...VALUES_FORMS,
  chart: CHART,
  patches: SECRET_CONTENT,
};

/** What the adapters of a Helm release and of Cilium have in common. */
export const RELEASE_ADAPTER = {
  // A remote chart is not fetched: its server may be part of the same program.
  checks: (options: ReleaseInputs): Record<string, () => unknown> => ({
    chart: () => readLocalChart(options),
    values: () => suppliedValues(options),
  }),
  async readFiles(options: ReleaseInputs): Promise<unknown> {
    const chart = await readLocalChart(options);
    if (!chart && !options.valuesFiles && !options.setFileValues) return undefined;
    return { chart: chart && contentOf(chart), values: await suppliedValues(options) };
  },
  objectNamespace: ({ target }: ReleaseJob): string => target.namespace,
  claimsRefs: (target: NamespacedName): ObjectRef[] => [releaseClaimsRef(target)],
  async exists(run: Run, { target }: ReleaseJob): Promise<boolean> {
    const release = await readRelease(run, target);
    return release !== undefined && release.status !== "uninstalled";
  },
  nameIfForeign: ({ target }: ReleaseJob): string => formatOwner({ type: "release", ...target }),
};

export function mayHoldLogin(chart: unknown): boolean {
  if (typeof chart === "string") return /\/\/[^/]*@|\?/.test(chart);
  if (!isRecord(chart) || Object.getPrototypeOf(chart) !== Object.prototype) return true;
  if ("credentials" in chart || "clientCertificate" in chart) return true;
  return mayHoldLogin(chart.url ?? chart.repository ?? "");
}

/** A Secret, because a user who may write a release's records may write Secrets. */
export function releaseClaimsRef({ name, namespace }: NamespacedName): ObjectRef {
  return { apiVersion: "v1", kind: "Secret", name: `kubewright-pulumi-${name}`, namespace };
}

/** Names the first object that the plan would lose. */
export function lossIn({ changes }: Plan): string | undefined {
  const lost = changes.find(({ action }) => action === "delete" || action === "replace");
  return lost && `${lost.action} ${formatRef(lost.ref)}`;
}

export async function readLocalChart({ chart }: ReleaseInputs): Promise<Chart | undefined> {
  const source = chart === undefined ? undefined : await expandSource(chart);
  return source && "path" in source ? loadChart(source) : undefined;
}

export function suppliedValues(options: ReleaseInputs): Promise<Record<string, unknown>> {
  return withDeadline({}, async (signal) =>
    layerToObject((await readValues(withDecrypt(options), signal)).layer),
  );
}

function contentOf({ metadata, values, schema, templates, files, subcharts }: Chart): unknown {
  const texts = [...templates, ...files].map(({ name, data }) => [name, data.toString("base64")]);
  return [metadata, values, schema?.toString(), texts, subcharts.map(contentOf)];
}
