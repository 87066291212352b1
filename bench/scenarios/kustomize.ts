import { dirname, join } from "node:path";
import { extract } from "tar";
import { stringify } from "yaml";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { type Bench, type Command, type Measurement, median } from "../bench.js";
import { atMost, judge, printMeasurements, type Verdict } from "../report.js";

const APPS_PER_BASE = 25;
const OBJECTS_PER_APP = 4;

interface Build {
  readonly name: string;
  readonly command: Command;
  /** How many it must print. */
  readonly objects: number;
}

/** The builds take turns, so that a change in the machine's load falls on all alike. */
async function measure(bench: Bench, builds: readonly Build[]): Promise<Measurement[]> {
  const times = builds.map((): number[] => []);
  for (let run = 0; run < bench.runs; run++) {
    for (const [index, { command }] of builds.entries()) {
      times[index]?.push((await bench.run(command)).seconds);
    }
  }
  const measurements: Measurement[] = [];
  for (const [index, { name, command, objects }] of builds.entries()) {
    const { stdout, peakMegabytes } = await bench.run(command, undefined, { watchMemory: true });
    const printed = stdout.split("\n---\n").length;
    if (printed !== objects) throw new Error(`${name} printed ${printed} objects, not ${objects}.`);
    measurements.push({ name, seconds: median(times[index] ?? []), peakMegabytes, requests: 0 });
  }
  return measurements;
}

export async function kubeflow(bench: Bench, corpus: string): Promise<Verdict[]> {
  const cwd = bench.folder("kubeflow");
  await extract({ file: join(corpus, "kustomize", "kubeflow-manifests.tgz"), cwd });
  const [root, objects] = [join(cwd, "example-offline"), 489];
  const measurements = await measure(bench, [
    { name: "kubewright", command: bench.subject("kustomize", root), objects },
    { name: "kustomize", command: [await findProgram("kustomize"), "build", root], objects },
  ]);
  return [
    judge("Kubeflow's kustomization, against kustomize", measurements, 3),
    atMost("Kubeflow's kustomization, memory", measurements[0]?.peakMegabytes ?? NaN, 500, "MB"),
  ];
}

export async function kustomizeScale(bench: Bench): Promise<Verdict[]> {
  const measurements = await measure(
    bench,
    [2000, 20_000].map((objects) => ({
      name: `${objects} objects`,
      command: bench.subject("kustomize", writeTree(bench, objects)),
      objects,
    })),
  );
  printMeasurements("A generated kustomization", measurements);
  const [small = NaN, large = NaN] = measurements.map(({ seconds }) => seconds);
  return [atMost("A kustomization with ten times the objects", large / small, 12, "times as long")];
}

/** The patches are all in the overlay, where each has every object to choose from. */
function writeTree(bench: Bench, objects: number): string {
  const write = (path: string, ...documents: unknown[]): string =>
    bench.file(`tree-${objects}/${path}`, documents.map((each) => stringify(each)).join("---\n"));
  const bases = Array.from({ length: objects / OBJECTS_PER_APP / APPS_PER_BASE }, (_, base) =>
    Array.from({ length: APPS_PER_BASE }, (_, app) => `app-${base}-${app}`),
  );
  for (const [index, apps] of bases.entries()) {
    write(`base-${index}/apps.yaml`, ...apps.flatMap(application));
    write(`base-${index}/kustomization.yaml`, {
      resources: ["apps.yaml"],
      configMapGenerator: apps.map((name) => ({ name, literals: [`app=${name}`] })),
    });
  }
  const overlay = write("overlay/kustomization.yaml", {
    resources: bases.map((_, index) => `../base-${index}`),
    namespace: "prod",
    namePrefix: "prod-",
    labels: [{ pairs: { stage: "prod" }, includeSelectors: true }],
    images: [{ name: "app", newTag: "2" }],
    patches: bases.flat().flatMap((name) => [
      {
        patch: stringify({
          apiVersion: "apps/v1",
          kind: "Deployment",
          metadata: { name },
          spec: { replicas: 3 },
        }),
      },
      {
        target: { kind: "Service", name },
        patch: stringify([{ op: "add", path: "/spec/type", value: "NodePort" }]),
      },
    ]),
  });
  return dirname(overlay);
}

function application(name: string): unknown[] {
  const container = { name: "app", image: "app:1", envFrom: [{ configMapRef: { name } }] };
  const template = { spec: { serviceAccountName: name, containers: [container] } };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name } },
    { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { ports: [{ port: 80 }] } },
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec: { template } },
  ];
}
