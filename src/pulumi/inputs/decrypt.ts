import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { listOf, nonEmptyString, optionError, type Parser } from "../../core/internal.js";
import { type DecryptOptions, MAX_TEXT_MIB, MIB } from "../../manifest/internal.js";

/** Options of the resources that read files. */
export interface ResourceDecryptOptions {
  /**
   * A program and its arguments, such as `["sops", "decrypt"]`, that prints the plain content of
   * the SOPS file whose path follows them. That content never enters the state.
   */
  readonly decryptCommand?: readonly string[];
}

const TIMEOUT_MS = 300_000;

const command: Parser<readonly string[]> = (value, name) => {
  const words = listOf(nonEmptyString)(value, name);
  if (words.length > 0) return words;
  throw optionError(`The option ${name} needs a program, as in ["sops", "decrypt"].`);
};

/** @internal */
export const RESOURCE_DECRYPT_OPTIONS = { decryptCommand: command };

/**
 * The options with the SDK's `decrypt`, which as a function cannot reach the provider.
 * @internal
 */
export function withDecrypt<T extends ResourceDecryptOptions>(options: T): T & DecryptOptions {
  const [program, ...args] = options.decryptCommand ?? [];
  if (program === undefined) return options;
  const limits = { maxBuffer: MAX_TEXT_MIB * MIB, timeout: TIMEOUT_MS };
  const decrypt = async (_text: string, file: string): Promise<Buffer> =>
    (await promisify(execFile)(program, [...args, file], { ...limits, encoding: "buffer" })).stdout;
  return { ...options, decrypt };
}
