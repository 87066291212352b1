import { describePlannedChange, type Run } from "../../../apply/internal.js";
import type { KubeObject } from "../../../core/internal.js";
import { groupKind, identityOf, refOf } from "../../../manifest/internal.js";
import type { History } from "../history/history.js";
import { type DueHook, type Hook, soundObjectsOf } from "./hooks.js";
import type { HookChange, HookRun } from "../results.js";

interface HookObject {
  readonly path: string;
  readonly object: KubeObject;
}

/**
 * How each hook differs from its stored form. The cluster is no basis for that, since most hooks
 * are deleted after their run or before the next. `runs` has one entry for each object of `due`.
 */
export function describeHooks(
  run: Run,
  { current }: History,
  all: readonly Hook[],
  due: readonly DueHook[],
  runs: readonly HookRun[],
): HookChange[] {
  if (due.length === 0) return [];
  const stored = objectsOf((current?.record.hooks ?? []).map((record) => ({ record })));
  const rendered = objectsOf(all);
  const dropped = stored.filter((old) => !rendered.some((now) => isSame(old, now)));
  return due
    .flatMap(({ record: { path }, objects }) => objects.map((object) => ({ path, object })))
    .flatMap((hook, index) => {
      const planned = runs[index];
      if (!planned) return [];
      // A hook's name often holds the revision, the version or random text.
      const before =
        stored.findLast((old) => isSame(old, hook)) ?? dropped.find((old) => isAlike(old, hook));
      const { object } = hook;
      const { event, ref } = planned;
      const target = {
        ref,
        manifest: object,
        live: before?.object,
        owner: undefined,
        scopeKnown: true,
      };
      return { ...describePlannedChange({ target, object, replaced: false }, run.settings), event };
    });
}

function objectsOf(hooks: readonly Hook[]): HookObject[] {
  return hooks.flatMap((hook) =>
    soundObjectsOf(hook).map((object) => ({ path: hook.record.path, object })),
  );
}

function isSame(a: HookObject, b: HookObject): boolean {
  return identityOf(refOf(a.object)) === identityOf(refOf(b.object));
}

function isAlike(a: HookObject, b: HookObject): boolean {
  return a.path === b.path && groupKind(a.object) === groupKind(b.object);
}
