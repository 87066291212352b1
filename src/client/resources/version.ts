import { isRecord } from "../../core/internal.js";
import type { JsonRequest } from "../request.js";

/** What an API server says of its own build. */
export interface ServerVersion {
  /** Such as `v1.34.3` or `v1.30.2-eks-1`. */
  readonly gitVersion: string;
  /** Such as `1`. */
  readonly major: string;
  /** Such as `34`. Some providers append a `+`. */
  readonly minor: string;
  /** The commit that it was built from. */
  readonly gitCommit: string;
  /** When it was built, in RFC 3339. */
  readonly buildDate: string;
  /** Such as `go1.24.9`. */
  readonly goVersion: string;
  /** Such as `linux/amd64`. */
  readonly platform: string;
}

export const VERSION_REQUEST: JsonRequest<ServerVersion> = {
  method: "GET",
  path: "/version",
  action: "read the cluster's version",
  repeatable: true,
  expects: (body): body is ServerVersion => isRecord(body) && typeof body.gitVersion === "string",
};
