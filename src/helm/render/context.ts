import { posix } from "node:path";
import type { ChartFile, ChartMetadata } from "../chart/chart.js";
import { compileGlob, LONGEST_GLOB } from "../chart/glob.js";
import { decodeText, encodeText } from "../template/bytes.js";
import { func, TemplateError } from "../template/function.js";
import { STANDARD, writeYaml } from "../template/functions/formats/yaml-writer.js";
import { type Budget, checkItems, LimitError } from "../template/limits.js";
import {
  Bytes,
  type Dict,
  isDict,
  MapView,
  nilDict,
  stringList,
  type Value,
  withType,
} from "../template/value.js";
import type { ChartInstance } from "../values/dependencies.js";
import { type Layer, layerFromJson, valueAt } from "../values/layer.js";
import { type Capabilities, capabilitiesValue } from "./capabilities.js";

/** What `.Release` says. */
export interface ReleaseFacts {
  readonly name: string;
  readonly namespace: string;
  /** Counted from 1. */
  readonly revision: number;
  readonly isUpgrade: boolean;
}

/**
 * The `.` of each chart's templates. They share `values`, uncopied: what one template sets there,
 * later ones see.
 */
export function buildContexts(
  root: ChartInstance,
  values: Layer,
  release: ReleaseFacts,
  capabilities: Capabilities,
): Map<ChartInstance, Dict> {
  const contexts = new Map<ChartInstance, Dict>();
  const shared = {
    Capabilities: capabilitiesValue(capabilities),
    Release: dictOf({
      Name: encodeText(release.name),
      Namespace: encodeText(release.namespace),
      Revision: BigInt(release.revision),
      IsInstall: !release.isUpgrade,
      IsUpgrade: release.isUpgrade,
      Service: "Helm",
    }),
  };
  // Aliases of a subchart share its files, which no template can change.
  const files = new Map<readonly ChartFile[], Dict>();
  const filesOf = ({ chart }: ChartInstance): Dict => {
    const value = files.get(chart.files) ?? filesValue(fileContents(chart.files));
    files.set(chart.files, value);
    return value;
  };
  const build = (instance: ChartInstance, own: Value): Dict => {
    const section = isDict(own) ? own : new Map<string, Value>();
    const subcharts = instance.subcharts.map((subchart) => {
      const key = encodeText(subchart.name);
      return [key, build(subchart, section.get(key))] as const;
    });
    const context = dictOf({
      ...shared,
      Values: asValues(instance === root ? section : new MapView(section)),
      Chart: chartValue(instance.metadata, instance === root),
      Files: filesOf(instance),
      Subcharts: new Map(subcharts),
    });
    contexts.set(instance, asValues(context));
    return new MapView(context);
  };
  build(root, values);
  return contexts;
}

/** `.Template`. */
export function templateValue(path: string, chartPath: string): Dict {
  return asValues(
    dictOf({ Name: encodeText(path), BasePath: encodeText(`${chartPath}/templates`) }),
  );
}

function dictOf(fields: Record<string, Value>): Dict {
  return new Map(Object.entries(fields));
}

/** Gives a map Helm's own type for values, whose methods charts do call. */
function asValues(dict: Dict): Dict {
  return withType(dict, {
    name: "common.Values",
    adopt: asValues,
    methods: {
      AsMap: func([], () => new MapView(dict)),
      YAML: func([], (budget) => `${writeYaml(dict, STANDARD, budget)}\n`),
      Table: func(["string"], (path) => {
        const table = valueAt(dict, path);
        if (!isDict(table)) throw new TemplateError("there is no map at that path");
        return asValues(new MapView(table));
      }),
      PathValue: func(["string"], (path) => {
        const value = valueAt(dict, path);
        if (value === undefined || isDict(value)) {
          throw new TemplateError("there is no value at that path, or it is a map");
        }
        return value;
      }),
    },
  });
}

/** `.Chart`, which has every field under its name in Go. */
function chartValue(metadata: ChartMetadata, isRoot: boolean): Value {
  const chart = layerFromJson({
    APIVersion: metadata.apiVersion,
    AppVersion: metadata.appVersion ?? "",
    Condition: metadata.condition ?? "",
    Dependencies: (metadata.dependencies ?? []).map((dependency) => ({
      Alias: dependency.alias ?? "",
      Condition: dependency.condition ?? "",
      Enabled: dependency.enabled ?? false,
      ImportValues: dependency["import-values"] ?? [],
      Name: dependency.name,
      Repository: dependency.repository,
      Tags: dependency.tags ?? [],
      Version: dependency.version ?? "",
    })),
    Deprecated: metadata.deprecated ?? false,
    Description: metadata.description ?? "",
    Home: metadata.home ?? "",
    Icon: metadata.icon ?? "",
    IsRoot: isRoot,
    Keywords: metadata.keywords ?? [],
    KubeVersion: metadata.kubeVersion ?? "",
    Maintainers: (metadata.maintainers ?? []).map(({ email = "", name = "", url = "" }) => ({
      Email: email,
      Name: name,
      URL: url,
    })),
    Name: metadata.name,
    Sources: metadata.sources ?? [],
    Tags: metadata.tags ?? "",
    Type: metadata.type ?? "",
    Version: metadata.version,
  });
  const annotations = metadata.annotations
    ? withType(layerFromJson(metadata.annotations), {
        name: "map[string]string",
        element: "string",
      })
    : nilDict("string");
  return chart.set("Annotations", annotations);
}

/** The content of each file by its name, both as byte strings. */
type FileContents = ReadonlyMap<string, string>;

function fileContents(files: readonly ChartFile[]): FileContents {
  return new Map(files.map(({ name, data }) => [encodeText(name), data.toString("latin1")]));
}

/** `.Files`, and what its `Glob` returns. */
function filesValue(files: FileContents): Dict {
  const get = (name: string): string => files.get(name) ?? "";
  const byBaseName = (encode: (data: string) => string, budget: Budget): string => {
    const entries = Array.from(
      files,
      ([name, data]) => [posix.basename(name), encode(data)] as const,
    );
    return writeYaml(new Map(entries), STANDARD, budget);
  };
  const dict: Dict = new Map(Array.from(files, ([name, data]) => [name, new Bytes(data)]));
  return withType(dict, {
    name: "engine.files",
    element: "[]uint8",
    methods: {
      Get: func(["string"], get),
      GetBytes: func(["string"], (name) => new Bytes(get(name))),
      Lines: func(["string"], (name, budget) => {
        const lines = get(name) === "" ? [] : get(name).replace(/\n$/, "").split("\n");
        checkItems(lines.length);
        budget.spend(lines.length);
        return stringList(lines);
      }),
      Glob: func(["string"], (pattern, budget) => {
        const glob = decodeText(pattern);
        if (glob.length > LONGEST_GLOB) {
          throw new LimitError(`a pattern of .Files.Glob has over ${LONGEST_GLOB} characters`);
        }
        // For Helm, a malformed pattern matches everything.
        const matches = compileGlob(glob, "files") ?? (() => true);
        const chosen = [...files].filter(([name]) => {
          budget.spend(1 + Math.floor((name.length * pattern.length) / 8));
          return matches(decodeText(name));
        });
        return filesValue(new Map(chosen));
      }),
      AsConfig: func([], (budget) => byBaseName((data) => data, budget)),
      AsSecrets: func([], (budget) => byBaseName(btoa, budget)),
    },
  });
}
