import { KubewrightError, printable } from "../../core/internal.js";
import { parseConstraint, parseVersion, satisfies } from "../semver.js";

/** Someone who looks after a chart. */
export interface ChartMaintainer {
  /** A name or a user name. */
  readonly name?: string;
  /** An email address. */
  readonly email?: string;
  /** A web page. */
  readonly url?: string;
}

/** An entry under `dependencies` in Chart.yaml. */
export interface ChartDependency {
  /** The name of the subchart. */
  readonly name: string;
  /** The range of versions that will do. */
  readonly version?: string;
  /** Where the subchart is fetched from, if `charts/` lacks it. */
  readonly repository: string;
  /** Paths of values, separated by commas. The first that holds a boolean turns it on or off. */
  readonly condition?: string;
  /** Keys of the top-level `tags` value that turn it on or off. */
  readonly tags?: readonly string[];
  /** True in a release's record. It has no effect in Chart.yaml. */
  readonly enabled?: boolean;
  /** Defaults of the subchart that the parent takes as its own. */
  readonly "import-values"?: readonly (
    string | { readonly child: string; readonly parent: string }
  )[];
  /** Another name for the subchart, in values and templates. */
  readonly alias?: string;
}

/** The content of Chart.yaml. */
export interface ChartMetadata {
  /** The name of the chart. */
  readonly name: string;
  /** The version of the chart. */
  readonly version: string;
  /** The format of the chart: `v1` or `v2`. */
  readonly apiVersion: string;
  /** The version of the software that the chart installs. */
  readonly appVersion?: string;
  /** The range of Kubernetes versions that the chart accepts. */
  readonly kubeVersion?: string;
  /** `application` or `library`. */
  readonly type?: string;
  /** One sentence about the chart. */
  readonly description?: string;
  /** The project's web page. */
  readonly home?: string;
  /** The URL of an image. */
  readonly icon?: string;
  /** The URLs of the source code. */
  readonly sources?: readonly string[];
  /** Words to search by. */
  readonly keywords?: readonly string[];
  /** Who looks after the chart. */
  readonly maintainers?: readonly ChartMaintainer[];
  /** Whether the chart has been given up. */
  readonly deprecated?: boolean;
  /** Free-form data for other tools. */
  readonly annotations?: Readonly<Record<string, string>>;
  /** The subcharts. */
  readonly dependencies?: readonly ChartDependency[];
  /** Kept for old charts. It has no effect. */
  readonly condition?: string;
  /** Kept for old charts. It has no effect. */
  readonly tags?: string;
}

/** @internal */
export interface ChartFile {
  /** From the chart's root, with forward slashes. */
  readonly name: string;
  readonly data: Buffer;
}

/** A chart in memory, from `loadChart`. Rendering never changes it, so it can be used many times. */
export interface Chart {
  /** The content of Chart.yaml. */
  readonly metadata: ChartMetadata;
  /** The chart's default values, from values.yaml. */
  readonly values: Readonly<Record<string, unknown>>;
  /** @internal */
  readonly lock: Readonly<Record<string, unknown>> | undefined;
  /** @internal */
  readonly schema: Buffer | undefined;
  /** @internal */
  readonly templates: readonly ChartFile[];
  /**
   * Whatever has no other place here, `crds/` included.
   * @internal
   */
  readonly files: readonly ChartFile[];
  /** @internal */
  readonly subcharts: readonly Chart[];
  /**
   * Where it lies on disk, unless it came from an archive or a release.
   * @internal
   */
  readonly folder?: string;
}

/**
 * Whether a chart has the dependency's name, and a version in its range.
 * @internal
 */
export function meets(
  { metadata }: Pick<Chart, "metadata">,
  dependency: Pick<ChartDependency, "name" | "version">,
): boolean {
  if (metadata.name !== dependency.name) return false;
  const version = parseVersion(metadata.version);
  const range = parseConstraint(dependency.version ?? "");
  return version !== undefined && range !== undefined && satisfies(version, range);
}

/**
 * `where` is a path or an address, and `problem` the rest of the sentence with what to do.
 * @internal
 */
export function invalidChart(where: string, problem: string, line?: number): KubewrightError {
  const place = printable(line === undefined ? where : `${where}:${line}`);
  return new KubewrightError("INVALID_CHART", `${place} ${problem}`, {
    source: line === undefined ? undefined : { file: where, line },
  });
}

/** @internal */
export function missingDependencies(where: string, names: readonly string[]): KubewrightError {
  return invalidChart(
    where,
    `depends on ${printable(names.join(", "))}, which its charts/ folder lacks. ` +
      'Put the archives there, as "helm dependency build" does.',
  );
}
