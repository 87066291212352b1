import { KubewrightError, printable } from "../../core/internal.js";
import { encodeText } from "../template/bytes.js";
import { type Dict, isDict, isList, type Value } from "../template/value.js";
import { ValuesBudget } from "./budget.js";
import { copyLayer, copyValue, type Layer } from "./layer.js";

/** A chart's name and defaults, with those of its subcharts. */
export interface Defaults {
  readonly name: string;
  readonly values: Layer;
  readonly subcharts: readonly Defaults[];
}

/** Whether a null removes the default beneath it now, or is kept to do so in a later pass. */
type Nulls = "apply" | "keep";

/** The values that templates see: `supplied` with the defaults of every chart beneath it. */
export function coalesce(
  chart: Defaults,
  supplied: Layer,
  nulls: Nulls = "apply",
  budget = new ValuesBudget(`The values of ${chart.name}`),
): Layer {
  const values = copyLayer(budget.count(supplied));
  fillChart(values, chart, nulls, budget);
  countGlobals(values, chart, budget);
  return values;
}

/** Subcharts share the depths of their globals, so each has grown by what later ones added there. */
function countGlobals(values: Dict, { subcharts }: Defaults, budget: ValuesBudget): void {
  for (const subchart of subcharts) {
    const section = values.get(encodeText(subchart.name));
    if (!isDict(section)) continue;
    budget.count(section.get("global"));
    countGlobals(section, subchart, budget);
  }
}

/** As `--reuse-values` lays new values over stored ones: a null removes the stored key. */
export function reuseValues(stored: Layer, supplied: Layer): Layer {
  const values = copyLayer(supplied);
  fill(values, stored, "keep", new ValuesBudget());
  removeOverridden(values, supplied, stored);
  return values;
}

function removeOverridden(values: Dict, supplied: Dict, stored: Dict): void {
  for (const [key, value] of supplied) {
    const [merged, beneath = null] = [values.get(key), stored.get(key)];
    if (value === null && beneath !== null) values.delete(key);
    else if (isDict(merged) && isDict(value) && isDict(beneath)) {
      removeOverridden(merged, value, beneath);
    }
  }
}

/** Gives `target` copies of what it lacks from `defaults`, at every depth. */
export function fill(target: Dict, defaults: Dict, nulls: Nulls, budget: ValuesBudget): void {
  for (const [key, fallback] of defaults) {
    budget.countEntry(key, fallback);
    const value = target.get(key);
    if (value === undefined) {
      if (isDict(fallback)) {
        const copy: Dict = new Map();
        fill(copy, fallback, nulls, budget);
        target.set(key, copy);
      } else if (isList(fallback)) {
        target.set(key, copyValue(budget.count(fallback)));
      } else if (fallback !== null || nulls === "keep") {
        target.set(key, fallback);
      }
    } else if (value === null) {
      if (nulls === "apply" && fallback !== null) target.delete(key);
    } else if (isDict(value) && isDict(fallback)) {
      fill(value, fallback, nulls, budget);
    }
  }
}

function fillChart(values: Dict, chart: Defaults, nulls: Nulls, budget: ValuesBudget): void {
  const own = new Map(chart.values);
  for (const { name } of chart.subcharts) {
    // Keeps the nulls in a subchart's section, since they must remove that subchart's defaults
    // later.
    const key = encodeText(name);
    const [section, defaults] = [values.get(key), own.get(key)];
    if (isDict(section) && isDict(defaults)) {
      fill(section, defaults, "keep", budget);
      own.delete(key);
    }
  }
  for (const key of own.keys()) {
    // At the top of a chart, a null goes even if the default is null too.
    if (nulls === "apply" && values.get(key) === null) {
      values.delete(key);
      own.delete(key);
    }
  }
  fill(values, own, nulls, budget);

  for (const subchart of chart.subcharts) {
    const key = encodeText(subchart.name);
    if (!values.has(key)) values.set(key, new Map());
    const section = values.get(key);
    if (!isDict(section)) {
      throw new KubewrightError(
        "INVALID_VALUES",
        printable(`The value ${subchart.name} must be a map, since it goes to a subchart of `) +
          `${printable(chart.name)}. To turn a subchart off, set the key that its condition names.`,
      );
    }
    budget.countEntry(key, section);
    passGlobals(values, section, budget);
    // Helm 4.2 drops these nulls before they meet the subchart, and Helm 3 does not (helm/helm#32132).
    for (const defaults of [own.get(key), new Map([["global", own.get("global")]])]) {
      if (!isDict(defaults)) continue;
      const removals = removalsIn(defaults, [subchart.values], subchart.subcharts, budget);
      fill(section, removals, "keep", budget);
    }
    fillChart(section, subchart, nulls, budget);
  }
}

/** Of a parent's defaults for a subchart, just the nulls that have a default `beneath` them. */
function removalsIn(
  section: Dict,
  beneath: readonly Value[],
  subcharts: readonly Defaults[],
  budget: ValuesBudget,
): Dict {
  const removals: Dict = new Map();
  const byKey = new Map(subcharts.toReversed().map((one) => [encodeText(one.name), one]));
  for (const [key, value] of section) {
    budget.countEntry(key);
    const lower = beneath.map((defaults) =>
      isDict(defaults) ? (defaults.get(key) ?? null) : null,
    );
    const subchart = byKey.get(key);
    if (isDict(value)) {
      const inner = removalsIn(
        value,
        [...lower, subchart?.values],
        subchart?.subcharts ?? [],
        budget,
      );
      if (inner.size > 0) removals.set(key, inner);
    } else if (value === null && lower.some((each) => each !== null)) {
      removals.set(key, null);
    }
  }
  return removals;
}

/** The parent's globals win, except where only one side has a map. */
function passGlobals(parent: Dict, child: Dict, budget: ValuesBudget): void {
  const [inherited = new Map(), globals = new Map()] = [parent.get("global"), child.get("global")];
  if (!isDict(inherited) || !isDict(globals)) return;
  for (const [key, value] of inherited) {
    budget.countEntry(key, value);
    const own = globals.get(key);
    if (isDict(value) && (own === undefined || isDict(own))) {
      // Helm copies one level only, so the parent and siblings see what a subchart adds further
      // down.
      const merged: Dict = new Map(value);
      for (const name of merged.keys()) budget.countEntry(name);
      if (own) fill(merged, own, "keep", budget);
      globals.set(key, merged);
    } else if (!isDict(value) && !isDict(own)) {
      globals.set(key, value);
    }
  }
  child.set("global", globals);
}
