// Argument: a helmfile's releases in JSON, which become the parts of a stack.
import { connect } from "kubewright";
import { type Part, Stack } from "kubewright/stack";
import type { Release } from "../scenarios/stack.js";

function partOf({ name, namespace, chart, values: [values], needs: given }: Release): Part {
  const needs = given.map((need) => need.slice(need.indexOf("/") + 1));
  return name === "cilium"
    ? { cilium: { chart, namespace, values }, needs }
    : { helm: { chart, namespace, values, createNamespace: true }, needs };
}

const releases = JSON.parse(process.argv[2] ?? "") as Release[];
const parts = Object.fromEntries(releases.map((release) => [release.name, partOf(release)]));
await new Stack(connect(), { name: "platform", parts }).apply({ waitForRollout: false });
