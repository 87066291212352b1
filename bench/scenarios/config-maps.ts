import { parseManifests } from "kubewright";
import { findProgram } from "../../tools/local-cluster/programs.js";
import type { Bench, Command, Contender, Measurement } from "../bench.js";
import { freshNamespace, withApiServer, withFreshCluster } from "../clusters.js";
import { floorCommand } from "../floor.js";
import { atMost, judge, printMeasurements, type Verdict } from "../report.js";

function configMapsYaml(count: number, namespace: string): string {
  const document = (index: number): string =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings-${index}\n  namespace: ${namespace}\ndata:\n  index: "${index}"\n`;
  return Array.from({ length: count }, (_, index) => document(index)).join("---\n");
}

export async function configMaps(bench: Bench): Promise<Verdict[]> {
  const kubectl = await findProgram("kubectl");
  const contender = (
    name: string,
    command: (yaml: string, place: Parameters<Contender["prepare"]>[0]) => Promise<Command>,
  ): Contender => ({
    name,
    prepare: async (place) => [
      await command(configMapsYaml(1000, await freshNamespace(place.cluster)), place),
    ],
  });
  const file = (yaml: string): string => bench.file("config-maps.yaml", yaml);
  const contenders = [
    contender("kubewright", (yaml) =>
      Promise.resolve(bench.subject("applier", "apply", file(yaml))),
    ),
    contender("kubectl", async (yaml, { door }) => {
      await bench.run([kubectl, "api-resources"], door);
      return [kubectl, "apply", "--server-side", "-f", file(yaml)];
    }),
    contender("floor", (yaml, place) => floorCommand(bench, place, parseManifests(yaml))),
  ];
  return withFreshCluster(async (cluster) => {
    const at = (roundTripMs: number): Promise<Measurement[]> =>
      bench.compare(contenders, roundTripMs, (use) => use(cluster));
    return [
      judge("1,000 ConfigMaps, 0 ms", await at(0), 2.8),
      judge("1,000 ConfigMaps, 40 ms", await at(40), 25),
    ];
  });
}

const VERBS = ["apply", "plan", "delete"] as const;

export function scale(bench: Bench): Promise<Verdict[]> {
  return withApiServer(async (cluster) => {
    const lifecycle = async (count: number): Promise<Measurement[]> => {
      const namespace = await freshNamespace(cluster);
      const path = bench.file("set.yaml", configMapsYaml(count, namespace));
      const options = JSON.stringify({ set: "scale", namespace });
      const contenders = VERBS.map((verb) => ({
        name: verb,
        prepare: () => Promise.resolve([bench.subject("applier", verb, path, options)]),
      }));
      const measurements = await bench.compare(contenders, 0, (use) => use(cluster));
      printMeasurements(`A set of ${count.toLocaleString("en")} ConfigMaps, 0 ms`, measurements);
      return measurements;
    };
    const small = await lifecycle(1000);
    const large = await lifecycle(10_000);
    return large.flatMap(({ name, seconds, peakMegabytes }, index) => [
      atMost(
        `${name} 10,000 against 1,000`,
        seconds / (small[index]?.seconds ?? NaN),
        12,
        "times as long",
      ),
      atMost(`${name} 10,000, peak memory`, peakMegabytes, 400, "MB"),
    ]);
  });
}
