// Which of a release's tests to run.
import { formatOwner, type Owner, runsToCompletion } from "../../../apply/internal.js";
import { KubewrightError, optionError, printable } from "../../../core/internal.js";
import { refOf, textAt } from "../../../manifest/internal.js";
import type { ReleaseRecord } from "../history/record.js";
import type { TestOptions } from "../options.js";
import { type DueHook, dueHooks } from "./hooks.js";

/** In the order in which they run. Throws if there are none, since that would look like a pass. */
export function chooseTests(
  owner: Owner,
  { hooks }: ReleaseRecord,
  { only, skip = [] }: Pick<TestOptions, "only" | "skip">,
): DueHook[] {
  const release = `the ${formatOwner(owner)}`;
  const all = dueHooks(hooks?.map((record) => ({ record })) ?? [], "test");
  if (all.length === 0) {
    const message = `Nothing was tested, since ${release} has no tests. A test is a Pod or Job with the annotation helm.sh/hook: test, which some charts render only if a value turns it on.`;
    throw new KubewrightError("NO_TESTS", message);
  }
  const names = [...new Set(all.map(nameOfTest))];
  const choices = `Its tests are ${printable(names.join(", "))}.`;
  const unknown = [...(only ?? []), ...skip].find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw optionError(`There is no test named ${printable(unknown)} in ${release}. ${choices}`);
  }
  const wanted = (only ?? names).filter((name) => !skip.includes(name));
  const chosen = all.filter((hook) => wanted.includes(nameOfTest(hook)));
  if (chosen.length === 0 || (all.some(runsProgram) && !chosen.some(runsProgram))) {
    throw optionError(`only and skip leave no Pod or Job to test ${release} with. ${choices}`);
  }
  return chosen;
}

export function nameOfTest({ record, objects }: DueHook): string {
  return record.name || (textAt(objects[0], "metadata", "generateName") ?? record.path);
}

function runsProgram({ objects }: DueHook): boolean {
  return objects.some((object) => runsToCompletion(refOf(object)));
}
