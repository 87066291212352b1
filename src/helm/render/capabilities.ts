import type { Cluster } from "../../cluster.js";
import {
  KubewrightError,
  listOf,
  matching,
  nonEmptyString,
  printable,
  type Table,
} from "../../core/internal.js";
import type { ChartMetadata } from "../chart/chart.js";
import { parseConstraint, parseVersion, satisfies } from "../semver.js";
import { decodeText, encodeText } from "../template/bytes.js";
import { func } from "../template/function.js";
import { type List, Struct, type Value, withType } from "../template/value.js";
import { ASSUMED_APIS } from "./assumed-apis.js";
import type { Inquiry } from "./inquiry.js";

/** What a chart is told about the cluster. */
export interface Capabilities {
  readonly kubeVersion: KubeVersion;
  readonly served: readonly string[];
  /** Those of the option `apiVersions`. */
  readonly stated: readonly string[];
  /** The group versions that are served, but whose kinds the cluster cannot tell now. */
  readonly unavailable: readonly string[];
  readonly inquiry?: Inquiry | undefined;
}

interface KubeVersion {
  /** With its suffix, as in `v1.30.2-eks-1`. */
  readonly full: string;
  /** Without the suffix. Helm has none for a cluster's version, and uses the full one. */
  readonly plain?: string;
  readonly major: string;
  readonly minor: string;
}

/** What `helm template` 4.2 assumes. */
const DEFAULT_KUBE_VERSION = "v1.36.0";
const DEFAULT_API_VERSIONS = [
  "v1",
  ...Object.entries({
    "admissionregistration.k8s.io": "v1 v1alpha1 v1beta1",
    "internal.apiserver.k8s.io": "v1alpha1",
    apps: "v1 v1beta1 v1beta2",
    "authentication.k8s.io": "v1 v1alpha1 v1beta1",
    "authorization.k8s.io": "v1 v1beta1",
    autoscaling: "v1 v2",
    batch: "v1 v1beta1",
    "certificates.k8s.io": "v1 v1beta1 v1alpha1",
    "coordination.k8s.io": "v1alpha2 v1beta1 v1",
    "discovery.k8s.io": "v1 v1beta1",
    "events.k8s.io": "v1 v1beta1",
    extensions: "v1beta1",
    "flowcontrol.apiserver.k8s.io": "v1 v1beta1 v1beta2 v1beta3",
    "networking.k8s.io": "v1 v1beta1",
    "node.k8s.io": "v1 v1alpha1 v1beta1",
    policy: "v1 v1beta1",
    "rbac.authorization.k8s.io": "v1 v1beta1 v1alpha1",
    "resource.k8s.io": "v1 v1beta2 v1beta1 v1alpha3",
    "scheduling.k8s.io": "v1alpha2 v1beta1 v1",
    "storage.k8s.io": "v1beta1 v1 v1alpha1",
    "storagemigration.k8s.io": "v1beta1",
    "apiextensions.k8s.io": "v1beta1 v1",
  }).flatMap(([group, versions]) => versions.split(" ").map((version) => `${group}/${version}`)),
];
const HELM_BUILD = [
  ["Version", "version", "v4.2.0"],
  ["GitCommit", "git_commit", ""],
  ["GitTreeState", "git_tree_state", ""],
  ["GoVersion", "go_version", ""],
  ["KubeClientVersion", "kube_client_version", "v1.36"],
] as const;

const KUBE_VERSION = /^v?(([1-9]\d*|0)\.(\d+)(?:\.\d+)*)(.*)$/;

interface CapabilityOptions {
  /** Replaces the cluster's version, or the default one. */
  readonly kubeVersion?: string;
  /** Adds to what the cluster serves, or to the default list. */
  readonly apiVersions?: readonly string[];
}

export const CAPABILITY_OPTIONS: Table<CapabilityOptions> = {
  kubeVersion: matching(KUBE_VERSION, 'a string such as "1.34.3"'),
  apiVersions: listOf(nonEmptyString),
};

type CapabilityRequest = CapabilityOptions & Pick<Capabilities, "inquiry"> & { cluster?: Cluster };

export function findCapabilities(
  options: CapabilityRequest,
  signal: AbortSignal,
): Promise<Capabilities> {
  const find = (): Promise<Capabilities> => readCapabilities(options, signal);
  return options.inquiry?.capabilities(find) ?? find();
}

async function readCapabilities(
  options: CapabilityRequest,
  signal: AbortSignal,
): Promise<Capabilities> {
  const { cluster, kubeVersion, apiVersions = [], inquiry } = options;
  // Only a deployment makes an inquiry. A plain rendering answers as `helm template` does.
  const offlineApis = inquiry ? ASSUMED_APIS : DEFAULT_API_VERSIONS;
  const [version, { served, unavailable }] = await Promise.all([
    cluster && kubeVersion === undefined
      ? liveVersion(cluster, signal)
      : parseKubeVersion(kubeVersion ?? DEFAULT_KUBE_VERSION),
    cluster ? liveApiVersions(cluster, signal) : { served: offlineApis, unavailable: [] },
  ]);
  return { kubeVersion: version, served, stated: apiVersions, unavailable, inquiry };
}

async function liveVersion(cluster: Cluster, signal: AbortSignal): Promise<KubeVersion> {
  const { gitVersion, major, minor } = await cluster.version({ signal });
  return { full: gitVersion, major, minor };
}

async function liveApiVersions(
  cluster: Cluster,
  signal: AbortSignal,
): Promise<{ served: string[]; unavailable: readonly string[] }> {
  const { resources, unavailable } = await cluster.discovery.resources({ fresh: true, signal });
  const served = resources.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]);
  return { served: [...new Set([...served, ...unavailable])], unavailable };
}

function parseKubeVersion(text: string): KubeVersion {
  const [, numbers = "", major = "", minor = "", suffix = ""] = KUBE_VERSION.exec(text) ?? [];
  return { full: `v${numbers}${suffix}`, plain: `v${numbers}`, major, minor };
}

export function checkKubeVersion(chart: ChartMetadata, { kubeVersion }: Capabilities): void {
  if (chart.kubeVersion === undefined) return;
  const version = parseVersion(kubeVersion.plain ?? kubeVersion.full);
  const range = parseConstraint(chart.kubeVersion);
  if (version && range && satisfies(version, range)) return;
  const isOnlySuffix = version && range && satisfies({ ...version, prerelease: "" }, range);
  throw new KubewrightError(
    "INVALID_CHART",
    printable(
      `The chart ${chart.name} needs Kubernetes "${chart.kubeVersion}", and this is ${kubeVersion.full}. ` +
        (isOnlySuffix
          ? 'Its suffix counts as a prerelease, which only a range such as ">=1.21.0-0" admits. ' +
            "Correct the chart, or give kubeVersion without the suffix."
          : "Use another version of the chart."),
    ),
  );
}

/** `.Capabilities`. */
export function capabilitiesValue(capabilities: Capabilities): Value {
  const { kubeVersion, served, stated, unavailable, inquiry } = capabilities;
  const { plain, major, minor } = kubeVersion;
  const full = encodeText(kubeVersion.full);
  const output = (): string => plain ?? full;
  const known = new Set(served);
  const coming =
    inquiry?.comingApis.filter((api) => !known.has(api) && !stated.includes(api)) ?? [];
  // A chart may go through the list itself, and its rendering then depends on all of it.
  const versions = new Proxy([...served, ...stated, ...coming].map(encodeText), {
    get(list, key): unknown {
      if (key === "0") inquiry?.noteAllApis(served);
      return Reflect.get(list, key);
    },
  });
  const has = (name: string): boolean => {
    const api = decodeText(name);
    if (stated.includes(api)) return true;
    if (inquiry?.has(api, known.has(api)) ?? known.has(api)) return true;
    // A wrong "no" would drop the objects that depend on it, and an upgrade would delete them.
    const silent = unavailable.find((version) => name.startsWith(`${version}/`));
    if (silent !== undefined) throw cannotTell(api, silent);
    return false;
  };
  const kube = new Struct(
    {
      name: "common.KubeVersion",
      string: () => `{${full} ${plain ?? ""} ${major} ${minor}}`,
      output,
      methods: { GitVersion: func([], () => full), String: func([], output) },
    },
    new Map(Object.entries({ Version: full, Major: major, Minor: minor })),
  );
  const apis = withType<List>(versions, {
    name: "common.VersionSet",
    element: "string",
    methods: { Has: func(["string"], has) },
  });
  const helm = new Struct(
    {
      name: "version.BuildInfo",
      json: () => new Map(HELM_BUILD.flatMap(([, key, text]) => (text ? [[key, text]] : []))),
    },
    new Map(HELM_BUILD.map(([field, , text]) => [field, text])),
  );
  return new Struct(
    { name: "*common.Capabilities" },
    new Map(Object.entries({ KubeVersion: kube, APIVersions: apis, HelmVersion: helm })),
  );
}

function cannotTell(name: string, groupVersion: string): KubewrightError {
  return new KubewrightError(
    "GROUP_UNAVAILABLE",
    printable(
      `The chart asks whether the cluster serves ${name}, and ${groupVersion} does not answer. ` +
        "Repair or delete its APIService, or state that kind in apiVersions.",
    ),
  );
}
