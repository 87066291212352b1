import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { checkFits, decodeInventory, encodeInventory } from "../../../src/apply/set/inventory.js";
import { formatPlan, KubewrightError, type Member } from "../../../src/index.js";

const SET = { type: "set", name: "app", namespace: "shop" } as const;
const KEY = "members.json.gz";

/** Short names let the most members in, which leaves the least room to mark them. */
function member(_: unknown, index: number): Member {
  const hex = createHash("sha256").update(String(index)).digest("hex");
  const uid = hex.replace(/^(.{8})(.{4})(.{3})(.{4})(.{12}).*/, "$1-$2-4$3-$4-$5");
  return { group: "", kind: "ConfigMap", namespace: "shop", name: `n${index}`, uid };
}

function storedBytes(members: readonly Member[]): number {
  const { binaryData } = encodeInventory(SET, members);
  return Buffer.from((binaryData as Record<string, string>)[KEY]!, "base64").length;
}

const JOBS: Record<string, (amount: number) => object> = {
  /** Records members that take about this many bytes, and marks half of them as leaving. */
  record(bytes) {
    const sample = Array.from({ length: 45_000 }, member);
    const members = sample.slice(0, (sample.length * bytes) / storedBytes(sample));
    checkFits(SET, members);
    const marked = members.map((each) => (each.uid! < "8" ? { ...each, leaving: true } : each));
    const lost = members.length - decodeInventory(encodeInventory(SET, members)).members.length;
    return { lost, bytes: storedBytes(members), bytesWhenMarked: storedBytes(marked as Member[]) };
  },
  /** Reads an inventory that unpacks to this many bytes. */
  unpack(bytes) {
    const json = Buffer.alloc(bytes, " ");
    json.write('[["","ConfigMap","shop","a",""]]');
    const binaryData = { [KEY]: gzipSync(json, { level: 1 }).toString("base64") };
    return { members: decodeInventory({ ...encodeInventory(SET, []), binaryData }).members.length };
  },
  /** Prints a plan with this many updates as Markdown. */
  comment(length) {
    const changes = Array.from({ length }, (_, index) => ({
      action: "update" as const,
      ref: { apiVersion: "v1", kind: "ConfigMap", name: `n${index}` },
      fields: [{ path: "data.a", before: "1", after: "2" }],
    }));
    const text = formatPlan({ changes, hasChanges: true, unchecked: [] }, { format: "markdown" });
    return { length: text.length, isWhole: !text.includes("too long to show") };
  },
};

// Does one job at one size, and prints its result or the code of its refusal as JSON.
const [job = "", amount] = process.argv.slice(2);
try {
  console.log(JSON.stringify(JOBS[job]!(Number(amount))));
} catch (error) {
  if (!(error instanceof KubewrightError)) throw error;
  console.log(JSON.stringify(error.code));
}
