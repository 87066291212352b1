import { hasCode } from "../../../core/internal.js";

/** Gives nothing for a read that is forbidden, and notes that as a warning. */
export type ReadIfAllowed = <T>(subject: string, read: Promise<T>) => Promise<T | undefined>;

export function warningIfForbidden(warnings: string[]): ReadIfAllowed {
  return (subject, read) =>
    read.catch((error: unknown) => {
      if (!hasCode(error, "FORBIDDEN")) throw error;
      warnings.push(`these credentials may not read ${subject}`);
      return undefined;
    });
}
