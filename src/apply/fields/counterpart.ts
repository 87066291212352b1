import { fieldAt, type FieldPath } from "../../manifest/internal.js";

/** What tells the items of a list apart, in the order in which it is tried. */
const ITEM_KEYS = ["mountPath", "name", "containerPort", "port"];

/** The same place in another form of the object, where list items may have moved. */
export function counterpart(from: unknown, to: unknown, path: FieldPath): FieldPath | undefined {
  const [step, ...rest] = path;
  if (step === undefined) return [];
  const child = fieldAt(from, [step]);
  let otherStep = step;
  if (typeof step === "number") {
    if (!Array.isArray(to)) return undefined;
    const key = ITEM_KEYS.find((name) => fieldAt(child, [name]));
    const isSame = (item: unknown): boolean =>
      key === undefined || fieldAt(item, [key]) === fieldAt(child, [key]);
    if (!isSame(to[step])) otherStep = to.findIndex(isSame);
    if (!(otherStep in to)) return undefined;
  }
  const below = counterpart(child, fieldAt(to, [otherStep]), rest);
  return below && [otherStep, ...below];
}
