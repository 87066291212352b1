import type { Connection, Credentials } from "../config/connection.js";
import type { WireRequest } from "./channel.js";
import type { Exchange } from "./exchange.js";
import { Pool } from "./pool.js";

const CONNECT_TIMEOUT_MS = 10_000;

/** One reading of the configuration, put to use: its credentials and its connections. */
export class Link {
  readonly connection: Connection;
  readonly #server: URL;
  readonly #pathPrefix: string;
  readonly #connectTimeoutMs: number;
  #pool: Pool | undefined;
  #sending = 0;
  #retired = false;

  constructor(connection: Connection, requestTimeoutMs: number) {
    this.connection = connection;
    this.#server = new URL(connection.server);
    this.#pathPrefix = this.#server.pathname.replace(/\/+$/, "");
    this.#connectTimeoutMs = Math.min(CONNECT_TIMEOUT_MS, requestTimeoutMs);
  }

  /** Also returns the credentials that were used, in case the server refuses them. */
  async send(
    request: WireRequest,
    silenceMs: number,
    signal: AbortSignal,
  ): Promise<{ exchange: Exchange; credentials: Credentials }> {
    this.#sending++;
    try {
      const credentials = await this.connection.credentials.current(signal);
      const headers = {
        "user-agent": "kubewright",
        ...this.connection.headers,
        ...request.headers,
      };
      if (credentials.authorization) headers.authorization = credentials.authorization;
      const addressed = { ...request, path: this.#pathPrefix + request.path, headers };
      const exchange = await this.#poolFor(credentials).send(addressed, silenceMs, signal);
      return { exchange, credentials };
    } finally {
      this.#sending--;
      if (this.#retired) this.retire();
    }
  }

  /** Lets go of everything, once the requests under way have ended. */
  retire(): void {
    this.#retired = true;
    if (this.#sending > 0) return;
    this.#pool?.retire();
    this.connection.credentials.close();
  }

  #poolFor({ clientCertificate }: Credentials): Pool {
    const inUse = this.#pool?.destination.clientCertificate;
    if (this.#pool && inUse?.cert === clientCertificate?.cert) return this.#pool;
    this.#pool?.retire();
    this.#pool = new Pool({
      server: this.#server,
      connection: this.connection,
      clientCertificate,
      connectTimeoutMs: this.#connectTimeoutMs,
    });
    return this.#pool;
  }
}
