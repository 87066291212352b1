import { resolve } from "node:path";
import {
  abortError,
  callback,
  KubewrightError,
  printable,
  type Table,
  untilAborted,
} from "../../core/internal.js";
import { fieldAt } from "../field-path.js";
import { isSopsFile, revealedValues } from "./file.js";
import { DecryptedValues } from "./values.js";

/** Gives the plain content of a SOPS file, from its encrypted text and its absolute path. */
export type Decrypt = (
  text: string,
  file: string,
) => string | Uint8Array | Promise<string | Uint8Array>;

/** Options of the calls that read files. */
export interface DecryptOptions {
  /**
   * Called for each file that SOPS has encrypted, and for no other. Without it, such a file is
   * refused. What it reveals is masked as a Secret's values are.
   */
  readonly decrypt?: Decrypt;
}

/** @internal */
export const DECRYPT_OPTIONS: Table<DecryptOptions> = { decrypt: callback() };

/** What the exit codes of sops mean. */
const SOPS_FAILURES: Readonly<Record<string, string>> = {
  ENOENT: "A program or a file was not found.",
  51: "The file was changed after it was encrypted.",
  128: "None of the file's keys is at hand.",
};

/** Decrypts the SOPS files of one call, and gathers what they reveal. */
export class SopsReader {
  readonly values = new DecryptedValues();
  readonly #decrypt: Decrypt | undefined;
  readonly #signal: AbortSignal;
  /** By encrypted text. A key service may charge for each call, or ask for a touch. */
  readonly #opened = new Map<string, Promise<Buffer>>();

  constructor({ decrypt }: DecryptOptions, signal: AbortSignal) {
    this.#decrypt = decrypt;
    this.#signal = signal;
  }

  /**
   * The plain bytes of a SOPS file. Undefined for any other file, and if the call has no `decrypt`,
   * in which case the caller refuses what `isSopsFile`. `file` is a path or a URL.
   */
  async open(text: string, file: string): Promise<Buffer | undefined> {
    if (!this.#decrypt || !isSopsFile(text)) return undefined;
    const opened = this.#opened.get(text) ?? this.#call(this.#decrypt, text, file);
    this.#opened.set(text, opened);
    return opened;
  }

  async #call(decrypt: Decrypt, text: string, file: string): Promise<Buffer> {
    let result: unknown;
    try {
      const place = file.includes("://") ? file : resolve(file);
      result = await untilAborted(Promise.resolve(decrypt(text, place)), this.#signal);
    } catch (error) {
      throw this.#signal.aborted ? abortError(this.#signal) : failure(file, describe(error));
    }
    if (typeof result !== "string" && !ArrayBuffer.isView(result)) {
      throw failure(file, "decrypt must return the plain text, as a string or as bytes.");
    }
    const bytes = Buffer.from(result as string | Uint8Array);
    const plain = bytes.toString();
    // A pipe hides the failure of sops, and an empty file would have its objects pruned.
    if (plain.trim() === "" && text.split("ENC[").length > 2) {
      throw failure(file, "decrypt returned nothing. Make it throw when sops fails.");
    }
    if (isSopsFile(plain)) throw failure(file, "What decrypt returned is still encrypted.");
    this.values.add(revealedValues(text, plain));
    return bytes;
  }
}

/** The error is neither quoted nor kept: it may hold plain text, which we could not recognise. */
function describe(error: unknown): string {
  const code = String(fieldAt(error, ["code"]) ?? fieldAt(error, ["status"]));
  const hasCode = /^(?:\d{1,3}|E[A-Z_]{2,40})$/.test(code);
  const known = hasCode ? `with the code ${code}. ${SOPS_FAILURES[code] ?? ""}` : "with an error.";
  return (
    `decrypt failed ${known.trim()} The error is not shown, since it may hold plain text. ` +
    "To see why, run `sops decrypt` on the file."
  );
}

function failure(file: string, reason: string): KubewrightError {
  return new KubewrightError(
    "DECRYPTION_FAILED",
    `${printable(file)} could not be decrypted. ${reason}`,
    { source: { file, line: 1 } },
  );
}
