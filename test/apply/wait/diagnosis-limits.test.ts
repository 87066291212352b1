import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Diagnostician, formatFindings } from "../../../src/apply/wait/diagnosis.js";
import { sleep } from "../../../src/core/deadline.js";
import { workload } from "./support.js";

// What a diagnosis finds in a real cluster is in diagnosis.test.ts.
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const job = workload("Job", "shop", "migrate");
job.metadata.uid = "job";

/** Explains the Job `times` over, in a cluster that lists its stuck pods after `answerMs`. */
async function explain({ pods = 1, answerMs = 0, times = 1 }) {
  const ownerReferences = [{ uid: "job", controller: true }];
  async function* pages({ kind }, { signal }) {
    await sleep(answerMs, signal);
    if (kind !== "Pod") return;
    yield Array.from({ length: pods }, (_, i) => ({
      metadata: { name: `p${i}`, namespace: "shop", ownerReferences },
    }));
  }
  const diagnostician = new Diagnostician({ pages }, new AbortController().signal);
  const findings = Promise.all(Array.from({ length: times }, () => diagnostician.explain(job)));
  await vi.advanceTimersByTimeAsync(3000);
  return (await findings).map((each) => formatFindings(job, each));
}

it("shows three pods, and counts the rest", async () => {
  const three = [0, 1, 2].map((i) => `Pod p${i}: it is Pending and not ready`);
  expect(await explain({ pods: 3 })).toEqual([three]);
  expect(await explain({ pods: 4 })).toEqual([[...three, "1 more pod not ready"]]);
});

it("uses what arrives within 3 s, and waits no longer", async () => {
  expect((await explain({ answerMs: 2999 })).flat()).toHaveLength(1);
  expect(await explain({ answerMs: 3001 })).toEqual([[]]);
});

it("explains 20 objects at a time", async () => {
  const lengths = (await explain({ times: 21 })).map((findings) => findings.length);
  expect(lengths).toEqual([...Array(20).fill(1), 0]);
});
