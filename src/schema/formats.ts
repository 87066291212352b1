import { isIPv4, isIPv6 } from "node:net";

const LABEL = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/i;
const TIME = /^([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(z|[+-]([01]\d|2[0-3]):[0-5]\d)$/i;
const DURATION = /^P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)$/;
const SCHEME = /^[a-z][a-z\d+.-]*:/i;
const NOT_IN_URI = /\p{Cc}|%(?![\da-f]{2})|^[^/]*\/\/[^/?#]* /iu;

/** The values of `format` that are checked. Any other passes. */
export const FORMATS: ReadonlyMap<unknown, (text: string) => boolean> = new Map(
  Object.entries<(text: string) => boolean>({
    date: isDate,
    time: (text) => TIME.test(text),
    "date-time": (text) =>
      isDate(text.slice(0, 10)) && /^.{10}t/i.test(text) && TIME.test(text.slice(11)),
    duration: (text) => DURATION.test(text),
    email: isEmail,
    hostname: isHostname,
    ipv4: isIPv4,
    ipv6: (text) => isIPv6(text) && !text.includes("%"),
    uri: (text) => SCHEME.test(text) && isUriReference(text),
    "uri-reference": (text) => isUriReference(text) && !text.includes("\\"),
    uuid: (text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text),
    "json-pointer": (text) => /^(\/|$)/.test(text) && !/~(?![01])/.test(text),
  }),
);

function isDate(text: string): boolean {
  const date = new Date(`${text}T00:00:00Z`);
  return !Number.isNaN(date.getTime()) && date.toISOString().slice(0, 10) === text;
}

function isHostname(text: string): boolean {
  const name = text.replace(/\.$/, "");
  return name.length <= 253 && name.split(".").every((label) => LABEL.test(label));
}

function isEmail(text: string): boolean {
  const at = text.lastIndexOf("@");
  const [local, domain] = [text.slice(0, at), text.slice(at + 1)];
  const isAtom = (part: string): boolean => /^[\w!#$%&'*+/=?^`{|}~-]+$/.test(part);
  return (
    at > 0 &&
    at <= 64 &&
    (/^"[^"\\]*"$/.test(local) || local.split(".").every(isAtom)) &&
    (isHostname(domain) || /^\[.+\]$/.test(domain))
  );
}

function isUriReference(text: string): boolean {
  return !NOT_IN_URI.test(text) && (SCHEME.test(text) || !/^[^/?#]*:/.test(text));
}
