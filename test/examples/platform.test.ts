import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { programCache } from "../../src/testing/programs/find.js";
import { hasAge } from "../support/sops.js";
import { tempFolder } from "../support/temp.js";

it.runIf(hasAge)(
  "applies overlays, an encrypted Secret and a patched chart, and repeats with no change",
  async () => {
    const programs = process.env.KUBEWRIGHT_PROGRAMS || programCache();
    const { stdout } = await promisify(execFile)(
      process.execPath,
      ["--import", "tsx", "examples/platform.ts"],
      {
        cwd: fileURLToPath(new URL("../..", import.meta.url)),
        env: { ...process.env, HOME: tempFolder(), KUBEWRIGHT_PROGRAMS: programs },
      },
    );
    for (const name of ["staging/database", "production/web", "production/cache"]) {
      expect(stdout).toContain(name);
    }
    expect(stdout).toMatch(/first pass changed the cluster[^]*second pass changed nothing/);
  },
);
