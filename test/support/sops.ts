import { basename } from "node:path";
import { inject } from "vitest";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { ageKeygen, sops } from "./programs.js";
import { tempFile, tempFolder } from "./temp.js";

/** False without a conda installer, except in CI. Tests that need a key are then skipped. */
export const hasAge = inject("hasAge");

/** The real sops, with an age key that is made for the caller. */
export async function sopsWithKey() {
  const key = (await ageKeygen([])).stdout;
  const recipient = /age1\w+/.exec(key)![0];
  const env = { SOPS_AGE_KEY: key, SOPS_DISABLE_VERSION_CHECK: "1" };
  return {
    /** A command that decrypts the file whose path follows it. */
    command: async () => [
      "env",
      `SOPS_AGE_KEY_FILE=${tempFile("key", key)}`,
      `HOME=${tempFolder()}`,
      await findProgram("sops"),
      "decrypt",
    ],
    /** The name decides the form, as it does for sops. */
    encrypt: async (name: string, plain: string, ...flags: string[]) =>
      (await sops(["encrypt", "--age", recipient, ...flags, tempFile(name, plain)])).stdout,
    decrypt: async (text: string, file: string) =>
      (await sops(["decrypt", tempFile(basename(file), text)], { env })).stdout,
  };
}
