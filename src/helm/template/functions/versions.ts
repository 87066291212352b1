import {
  compareVersions,
  formatVersion,
  parseConstraint,
  parseVersion,
  satisfies,
  type Version,
} from "../../semver.js";
import { func, type FunctionTable, TemplateError, type Method, type Methods } from "../function.js";
import { Integer, Struct, typeOf, type Value } from "../value.js";

function readVersion(text: string): Version {
  const version = parseVersion(text);
  if (!version) throw new TemplateError("invalid semantic version: expected one like 1.2.3");
  return version;
}

class VersionValue extends Struct {
  constructor(
    readonly version: Version,
    name: string,
    methods: Methods,
  ) {
    const string = (): string => formatVersion(version);
    super({ name, methods, string, json: string });
  }
}

/** What `semver` returns is a pointer, which has more methods than the copies that it makes. */
function versionPointer(original: string): Value {
  const version = readVersion(original);
  const comparing = (result: (order: number) => Value): Method =>
    func(["any"], (other) => {
      if (!(other instanceof VersionValue) || !typeOf(other).startsWith("*")) {
        throw new TemplateError(`expected *semver.Version, but got ${typeOf(other)}`);
      }
      return result(compareVersions(version, other.version));
    });
  return new VersionValue(version, "*semver.Version", {
    ...copyMethods(version),
    Original: func([], () => original),
    Compare: comparing(BigInt),
    Equal: comparing((order) => order === 0),
    LessThan: comparing((order) => order < 0),
    LessThanEqual: comparing((order) => order <= 0),
    GreaterThan: comparing((order) => order > 0),
    GreaterThanEqual: comparing((order) => order >= 0),
  });
}

function copyMethods(version: Version): Methods {
  const { major, minor, patch, prerelease, metadata } = version;
  const copy = (changes: Partial<Version>): Value => {
    const changed = { ...version, ...changes };
    if (readVersion(formatVersion(changed)).prerelease !== changed.prerelease) {
      throw new TemplateError("invalid prerelease string");
    }
    return new VersionValue(changed, "semver.Version", copyMethods(changed));
  };
  const release = { prerelease: "", metadata: "" };
  return {
    Major: func([], () => new Integer(major, "uint64")),
    Minor: func([], () => new Integer(minor, "uint64")),
    Patch: func([], () => new Integer(patch, "uint64")),
    Prerelease: func([], () => prerelease),
    Metadata: func([], () => metadata),
    IncMajor: func([], () => copy({ ...release, major: major + 1n, minor: 0n, patch: 0n })),
    IncMinor: func([], () => copy({ ...release, minor: minor + 1n, patch: 0n })),
    IncPatch: func([], () => copy({ ...release, patch: prerelease ? patch : patch + 1n })),
    SetPrerelease: func(["string"], (text) => copy({ prerelease: text })),
    SetMetadata: func(["string"], (text) => copy({ metadata: text })),
  };
}

export const versionFunctions: FunctionTable = {
  semver: func(["string"], (text, budget) => {
    budget.spend(100);
    return versionPointer(text);
  }),
  semverCompare: func(["string", "string"], (range, version, budget) => {
    budget.spend(50 + 10 * range.length);
    const constraint = parseConstraint(range);
    if (!constraint) throw new TemplateError("improper constraint: expected one like >=1.2.0-0");
    return satisfies(readVersion(version), constraint);
  }),
};
