import type { DecryptedValues } from "../../manifest/internal.js";
import { decodeText } from "../template/bytes.js";
import type { FunctionTable, TemplateFunction } from "../template/function.js";

/** Their results are not made of their arguments' text, or do not give it away. */
const OPAQUE =
  /sum$|^(?:bcrypt|htpasswd|kindOf|typeOf|lookup|set|unset|append|prepend|push|without|dig|get)$/;
/** Anything shorter is in most texts by chance. */
const SHORTEST_FOLLOWED = 3;

/** The functions, made to add to `values` what they derive from one, as `upper` and `b64dec` do. */
export function followingValues(functions: FunctionTable, values: DecryptedValues): FunctionTable {
  if (values.size === 0) return functions;
  const holdsValue = (text: string): boolean =>
    values.find(text).some(({ start, end }) => end - start >= SHORTEST_FOLLOWED);
  const following = ({ run, ...signature }: TemplateFunction): TemplateFunction => ({
    ...signature,
    run(...args) {
      const result = run(...args);
      const given = textsIn(args.flat());
      if (!given.some(holdsValue)) return result;
      const made = textsIn(result instanceof Map ? [...result.values()] : [result].flat());
      const isNew = (text: string): boolean =>
        text.length >= SHORTEST_FOLLOWED && !given.includes(text) && !holdsValue(text);
      values.add(made.filter(isNew));
      return result;
    },
  });
  return Object.fromEntries(
    Object.entries(functions).map(([name, one]) => [
      name,
      OPAQUE.test(name) ? one : following(one),
    ]),
  );
}

function textsIn(items: readonly unknown[]): string[] {
  return items.filter((item) => typeof item === "string").map(decodeText);
}
