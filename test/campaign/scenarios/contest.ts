import { setTimeout as sleep } from "node:timers/promises";
import { stageUpgrade } from "./helm.js";
import type { FirstRun, Setting, Stage } from "./stage.js";

const OUTAGE_MS = 6000;
/** Longer than a lock lasts without a renewal. */
const RIVALRY_MS = 13_000;

/** An upgrade that meets an outage while its migration runs. Meanwhile a second caller asks for it too. */
export async function stageContest(setting: Setting): Promise<Stage> {
  const { local, namespace } = setting;
  const stage = await stageUpgrade(setting);
  const readJob = () => local.api.get(`/apis/batch/v1/namespaces/${namespace}/jobs/migrate`);

  async function meddle({ hasEnded, cutOff }: FirstRun): Promise<string[]> {
    const letFinish = local.kubelet.addRule(({ metadata, spec }) => {
      const isMigration = (spec as { restartPolicy?: string }).restartPolicy === "Never";
      return metadata.namespace === namespace && isMigration ? "unready" : undefined;
    });
    let job = await readJob();
    for (; !job && !hasEnded(); job = await readJob()) await sleep(100);
    const outage = cutOff(OUTAGE_MS);
    await sleep(OUTAGE_MS / 2);
    const second = setting.run(stage.first.call).then(
      () => [],
      (error: unknown) => [`the second caller failed: ${error}`],
    );
    await Promise.all([outage, sleep(RIVALRY_MS)]);
    const isSame = job && (await readJob())?.metadata.uid === job.metadata.uid;
    letFinish();
    return [...(isSame ? [] : ["the migration was cut short"]), ...(await second)];
  }

  return { ...stage, again: stage.first, meddle };
}
