import { randomUUID } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { statusReply, type ProxiedRequest, type Reply } from "../../tools/local-cluster/faults.js";

const UNAUTHORIZED = statusReply(401, "Unauthorized", "Unauthorized");

/** Tokens that the proxy exchanges for the admin's. A real one lives for ten minutes at least. */
export class Tokens {
  readonly file: string;
  readonly issued: string[] = [];
  readonly #adminToken: string;
  #valid: string | undefined;

  constructor(file: string, adminToken: string) {
    this.file = file;
    this.#adminToken = adminToken;
    this.renew();
  }

  renew(): void {
    this.#valid = randomUUID();
    this.issued.push(this.#valid);
    // As the kubelet does it, so that no reader sees an empty file.
    writeFileSync(`${this.file}.new`, this.#valid);
    renameSync(`${this.file}.new`, this.file);
  }

  expire({ renew }: { renew: boolean }): Reply {
    this.#valid = undefined;
    if (renew) this.renew();
    return UNAUTHORIZED;
  }

  /** Gives the refusal, if there is one. */
  admit({ headers }: ProxiedRequest): Reply | undefined {
    if (!this.#valid || headers.authorization !== `Bearer ${this.#valid}`) return UNAUTHORIZED;
    headers.authorization = `Bearer ${this.#adminToken}`;
    return undefined;
  }
}
