import { isEmpty, isRecord, printable } from "../../core/internal.js";
import { parseVersion } from "../semver.js";
import { type ChartDependency, type ChartMetadata, invalidChart } from "./chart.js";

type Import = NonNullable<ChartDependency["import-values"]>[number];

/** Reads Chart.yaml as Helm does: unknown and empty fields go, and a scalar passes for text. */
export function readMetadata(data: unknown, file: string): ChartMetadata {
  const fields = new Fields(data, file, "");
  const annotations = fields.child("annotations");
  return withoutEmpty({
    name: fields.line("name"),
    home: fields.line("home"),
    sources: fields.lines("sources"),
    version: fields.text("version"),
    description: fields.line("description"),
    keywords: fields.lines("keywords"),
    maintainers: fields.children("maintainers").map((maintainer) =>
      withoutEmpty({
        name: maintainer.line("name"),
        email: maintainer.line("email"),
        url: maintainer.line("url"),
      }),
    ),
    icon: fields.line("icon"),
    apiVersion: fields.text("apiVersion") || "v1",
    condition: fields.line("condition"),
    tags: fields.line("tags"),
    appVersion: fields.line("appVersion"),
    deprecated: fields.flag("deprecated"),
    annotations: Object.fromEntries(annotations.keys().map((key) => [key, annotations.text(key)])),
    kubeVersion: fields.line("kubeVersion"),
    dependencies: fields.children("dependencies").map(readDependency),
    type: fields.text("type"),
  });
}

function readDependency(fields: Fields): ChartDependency {
  return {
    name: fields.line("name"),
    repository: fields.line("repository"),
    ...withoutEmpty({
      version: fields.line("version"),
      condition: fields.line("condition"),
      tags: fields.lines("tags"),
      enabled: fields.flag("enabled"),
      "import-values": fields.list("import-values").flatMap((item): Import[] => {
        if (!isRecord(item)) return typeof item === "string" ? [item] : [];
        return [{ child: String(item.child), parent: String(item.parent) }];
      }),
      alias: fields.text("alias"),
    }),
  };
}

/** Refuses what Helm refuses. */
export function checkMetadata(metadata: ChartMetadata, file: string): void {
  const { name, version, apiVersion, type = "application", dependencies = [] } = metadata;
  const check = (holds: unknown, problem: string): void => {
    if (!holds) throw invalidChart(file, problem);
  };
  check(name, "has no name. Add one.");
  check(!/[/\\]|^\.\.?$/.test(name), "has a path for a name. Use a plain name.");
  check(version, "has no version. Add one, such as 0.1.0.");
  check(parseVersion(version), `has the version "${printable(version)}". Use one like 1.2.3.`);
  check(/^v[12]$/.test(apiVersion), `has the apiVersion "${printable(apiVersion)}". Use v2.`);
  check(/^(application|library)$/.test(type), "has an unknown type. Use application or library.");
  const seen = new Set<string>();
  for (const { name, alias } of dependencies) {
    const key = alias ?? name;
    check(
      alias === undefined || /^[\w-]+$/.test(alias),
      `has the alias "${printable(key)}". Use only letters, digits, "-" and "_".`,
    );
    check(!seen.has(key), `has two dependencies called "${printable(key)}". Give one an alias.`);
    seen.add(key);
  }
}

/** Typed access to one map of the file. */
class Fields {
  private readonly data: Record<string, unknown>;

  constructor(
    data: unknown,
    private readonly file: string,
    private readonly path: string,
  ) {
    const map = data ?? {};
    if (!isRecord(map)) throw this.wrongType("", "a map");
    this.data = map;
  }

  keys(): string[] {
    return Object.keys(this.data);
  }

  text(key: string): string {
    return this.toText(this.get(key), key);
  }

  line(key: string): string {
    return oneLine(this.text(key));
  }

  lines(key: string): string[] {
    return this.list(key).map((item, index) => oneLine(this.toText(item, `${key}[${index}]`)));
  }

  flag(key: string): boolean {
    const value = this.get(key) ?? false;
    if (typeof value !== "boolean") throw this.wrongType(key, "true or false");
    return value;
  }

  list(key: string): unknown[] {
    const value = this.get(key) ?? [];
    if (!Array.isArray(value)) throw this.wrongType(key, "a list");
    return value;
  }

  child(key: string): Fields {
    return new Fields(this.get(key), this.file, this.pathTo(key));
  }

  children(key: string): Fields[] {
    return this.list(key).map(
      (item, index) => new Fields(item, this.file, this.pathTo(`${key}[${index}]`)),
    );
  }

  /** Helm takes `appversion` for `appVersion`. */
  private get(key: string): unknown {
    if (Object.hasOwn(this.data, key)) return this.data[key];
    return Object.entries(this.data).find(([own]) => own.toLowerCase() === key.toLowerCase())?.[1];
  }

  private toText(value: unknown, key: string): string {
    if (value === undefined || value === null) return "";
    if (typeof value === "object") throw this.wrongType(key, "text");
    return (value as string | number | bigint | boolean).toString();
  }

  private pathTo(key: string): string {
    return [this.path, key].filter(Boolean).join(".");
  }

  private wrongType(key: string, expected: string): Error {
    const field = printable(this.pathTo(key)) || "its content";
    return invalidChart(this.file, `is not valid: ${field} must be ${expected}.`);
  }
}

function oneLine(text: string): string {
  return text.replace(/\p{White_Space}/gu, " ").replace(/\p{C}/gu, "");
}

function withoutEmpty<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isEmpty(value))) as T;
}
