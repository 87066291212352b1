import type { Section } from "./section.js";

/** One cluster and one user, in a kubeconfig's field names. Every kind of source ends as this. */
export interface Target {
  readonly cluster: Section;
  readonly user: Section;
  /** Absent when the source is not a kubeconfig. */
  readonly contextName?: string;
  readonly clusterName?: string;
  readonly namespace?: string;
  /** A `KubeConfig`'s custom authenticator for this user. It fills in options for Node's https. */
  readonly authenticate?: (request: Record<string, unknown>) => Promise<void>;
}
