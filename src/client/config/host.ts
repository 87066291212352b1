import { homedir } from "node:os";
import { isatty } from "node:tty";

/** What a configuration takes from the machine that it is loaded on. */
export interface Host {
  readonly env: NodeJS.ProcessEnv;
  /** A function, since it throws for a container's user who has no home. */
  readonly home: () => string;
  readonly serviceAccountFolder: string;
  readonly hasTerminal: () => boolean;
}

export function thisHost(): Host {
  return {
    env: process.env,
    home: homedir,
    serviceAccountFolder: "/var/run/secrets/kubernetes.io/serviceaccount",
    // Touching process.stdin would open the stream.
    hasTerminal: () => isatty(0),
  };
}
