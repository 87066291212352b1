import { encodeText } from "../../../../src/helm/template/bytes.js";
import { parseTemplate, runTemplates } from "../../../../src/helm/template/engine.js";
import { helmFunctions } from "../../../../src/helm/template/functions/index.js";
import { fromPlain } from "../../../../src/helm/template/plain.js";

/** The bytes that our engine renders for a template, with `data` as the dot. */
export async function render(template: string, data: unknown = {}) {
  const files = [parseTemplate("case", encodeText(template))];
  return runTemplates({ files, functions: helmFunctions }, (run) => run("case", fromPlain(data)));
}
