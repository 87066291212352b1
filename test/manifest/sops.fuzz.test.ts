import { rmSync } from "node:fs";
import { inspect } from "node:util";
import { expect } from "vitest";
import { readManifests } from "../../src/index.js";
import { SopsReader } from "../../src/manifest/internal.js";
import { fuzz, generated } from "../support/fuzz/fuzz.js";
import { mutateYaml } from "../support/fuzz/mutate.js";
import { tempFolder } from "../support/temp.js";

const PASSWORD = "correct-horse";
const CIPHER = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]";
const METADATA = `sops:\n  mac: ${CIPHER}\n  lastmodified: "2026-01-01T00:00:00Z"\n  version: 3.13.1\n`;

const manifest = (kind: string, value: string): string => `apiVersion: v1
kind: ${kind}
metadata:
  name: db
  annotations:
    note: ${value}
${kind === "Secret" ? "stringData" : "data"}:
  url: ${value}
  user: app
`;

fuzz("a damaged SOPS file, or what it decrypts to, is read with no secret in an error", {
  inputs: generated((random) => {
    const kind = random.pick(["Secret", "ConfigMap"]);
    const [encrypted, plain] = [manifest(kind, CIPHER) + METADATA, manifest(kind, PASSWORD)];
    return random.chance(0.5)
      ? { encrypted: mutateYaml(random, encrypted), plain }
      : { encrypted, plain: mutateYaml(random, plain) };
  }),
  runs: 100,
  codes: ["INVALID_MANIFEST", "DECRYPTION_FAILED", "LIMIT_EXCEEDED"],
  async take({ encrypted, plain }) {
    const folder = tempFolder({ "db.yaml": encrypted });
    try {
      const options = { decrypt: () => plain };
      // readManifests reports any error in opening a file as a flaw of that file, even a crash.
      await new SopsReader(options, new AbortController().signal).open(encrypted, "db.yaml");
      await readManifests(folder, options);
    } catch (error) {
      expect(inspect(error, { depth: null })).not.toContain(PASSWORD);
      throw error;
    } finally {
      rmSync(folder, { recursive: true });
    }
  },
});
