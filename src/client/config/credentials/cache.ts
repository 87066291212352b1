import {
  abortError,
  KubewrightError,
  openScope,
  type Scope,
  untilAborted,
} from "../../../core/internal.js";
import { conceal } from "../conceal.js";
import type { Credentials, CredentialSource } from "../connection.js";
import type { Issuer } from "./lease.js";

interface Renewal {
  readonly result: Promise<Credentials>;
  readonly scope: Scope;
  waiting: number;
}

/** One connection's credentials, kept until they expire or are refused. A failure is not kept. */
export class CredentialCache implements CredentialSource {
  readonly #issue: Issuer;
  readonly #lifetime = new AbortController();
  #held: { readonly credentials: Credentials; readonly expiresAt: number } | undefined;
  #wasRejected = false;
  #renewal: Renewal | undefined;

  constructor(issue: Issuer) {
    this.#issue = issue;
  }

  async current(signal: AbortSignal): Promise<Credentials> {
    if (signal.aborted) throw abortError(signal);
    this.#lifetime.signal.throwIfAborted();
    if (this.#held && Date.now() < this.#held.expiresAt) return this.#held.credentials;

    const renewal = (this.#renewal ??= this.#renew());
    renewal.waiting++;
    try {
      return await untilAborted(renewal.result, signal);
    } finally {
      // A renewal belongs to all who wait for it, so only the last to leave may end it.
      if (--renewal.waiting === 0) {
        renewal.scope.close();
        this.#renewal = undefined;
      }
    }
  }

  reject(credentials: Credentials): void {
    if (credentials !== this.#held?.credentials) return;
    this.#held = undefined;
    this.#wasRejected = true;
  }

  close(): void {
    this.#lifetime.abort(new KubewrightError("CLOSED", "The connection was closed."));
  }

  #renew(): Renewal {
    const scope = openScope([this.#lifetime.signal]);
    const issued = untilAborted(this.#issue(scope.signal, this.#wasRejected), scope.signal);
    const result = issued.then(({ authorization, clientCertificate, expiresAt }) => {
      const pair = clientCertificate && conceal({ ...clientCertificate }, "[client certificate]");
      const credentials = conceal({ authorization, clientCertificate: pair }, "[credentials]");
      this.#held = { credentials, expiresAt };
      this.#wasRejected = false;
      return credentials;
    });
    return { result, scope, waiting: 0 };
  }
}
