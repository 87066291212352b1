import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { DEFAULT_CONFIG } from "../../../src/kustomize/fields/config.js";
import type { FieldSpec } from "../../../src/kustomize/fields/field-spec.js";
import { findProgram } from "../../../tools/local-cluster/programs.js";

type Row = FieldSpec & { fieldSpecs?: readonly FieldSpec[] };

function rowsOf(table: readonly Row[]): string[] {
  const print = ({ group = "", version = "", kind = "", path = "", create = false }: Row): string =>
    [group, version, kind, path, create].join(" ");
  return table
    .flatMap((row) => row.fieldSpecs?.map((spec) => `${print(row)} < ${print(spec)}`) ?? print(row))
    .sort();
}

// The program holds its tables as YAML text, and has no command that prints them.
describe("the default field specs are those in the kustomize program", () => {
  let program: string;
  beforeAll(async () => {
    program = readFileSync(await findProgram("kustomize"), "latin1");
  });

  it.each(Object.keys(DEFAULT_CONFIG).filter((name) => name !== "labels"))("%s", (name) => {
    const listed = new RegExp(
      String.raw`\n${name}:\n(\n*- (?:path|kind):.*\n(?:(?:[- ]+\w+:.*| *)\n)*)`,
    );
    const theirs = parse(listed.exec(program)?.[1] ?? "") as Row[];
    // No object has a slash in its group.
    const usable = theirs.filter(({ group }) => !group?.includes("/"));
    expect(rowsOf(DEFAULT_CONFIG[name as keyof typeof DEFAULT_CONFIG])).toEqual(rowsOf(usable));
  });
});
