import {
  giveWay,
  isRecord,
  isSliceOver,
  type KubeObject,
  type ObjectRef,
} from "../core/internal.js";
import { AliasBudget } from "./alias-budget.js";
import {
  contentFlaws,
  ENCRYPTED,
  flaw,
  type Flaw,
  hasSopsMetadata,
  identityFlaws,
  isEncrypted,
  isKustomization,
  KUSTOMIZE_ADVICE,
  wrongType,
} from "./check.js";
import { ManifestError, type ManifestProblem } from "./error.js";
import { fieldAt, type FieldPath } from "./field-path.js";
import { formatSource, identityOf, type Origin, originOf, refOf, setOrigin } from "./object.js";
import { plainCopy, restoreWireNames } from "./plain-copy.js";
import { isSecret } from "./secrets.js";
import { eachDocument, type YamlDocument, YamlError, type YamlWarning } from "./yaml.js";

/** Where a value came from: its text if it had one, and its position among the arguments. */
interface Place {
  readonly origin: Origin | undefined;
  readonly label: string | undefined;
  /** The repeated keys of its document. Absent for a value that was not given as text. */
  readonly repeats?: readonly YamlWarning[];
}

/** What problems call a text: its file, or its position among the arguments. */
interface TextName {
  readonly file?: string;
  readonly label?: string;
}

/** If one of these keys is repeated, two objects have run together and the first would be lost. */
const IDENTITY_KEYS = ["apiVersion", "kind", "metadata"];

/** Gathers objects from any number of inputs, and every problem with them. */
export class Bundle {
  private readonly objects: KubeObject[] = [];
  private readonly problems: ManifestProblem[] = [];
  private readonly emptyFiles: string[] = [];
  private readonly places = new Map<string, Place>();
  private readonly reading = { endLastLine: true, aliases: new AliasBudget() };

  addProblem(problem: ManifestProblem): void {
    this.problems.push(problem);
  }

  addText(text: string, name: TextName): void {
    for (const document of eachDocument(text, this.reading)) this.addDocument(document, name);
  }

  /** As `addText`, and gives way between the documents. */
  async readText(text: string, name: TextName, signal: AbortSignal): Promise<void> {
    for (const document of eachDocument(text, this.reading)) {
      this.addDocument(document, name);
      if (isSliceOver()) await giveWay(signal);
    }
  }

  /** Adds what `mark` makes of each object of a file. */
  async readFile(
    text: string,
    file: string,
    mark: (object: KubeObject) => KubeObject,
    signal: AbortSignal,
  ): Promise<void> {
    const before = this.objects.length;
    await this.readText(text, { file }, signal);
    for (const object of this.objects.splice(before)) this.objects.push(mark(object));
    if (text.trim() === "") this.emptyFiles.push(file);
  }

  /** Adds a copy of a value that the caller built, or had parsed earlier. */
  addValue(value: unknown, label?: string): void {
    const place = { origin: isRecord(value) ? originOf(value) : undefined, label };
    const result = plainCopy(value);
    if ("copy" in result) this.add(result.copy, place);
    else this.report([result.flaw], place, isNamed(value) ? refOf(value) : undefined);
  }

  /** The objects in the order of their input, or a `ManifestError`. */
  finish(onWarning?: (message: string, ref: ObjectRef) => void): KubeObject[] {
    if (this.problems.length > 0) throw new ManifestError(this.problems);
    const { emptyFiles } = this;
    for (const object of this.objects) {
      const origin = originOf(object);
      for (const message of origin?.warnings ?? []) onWarning?.(message, refOf(object));
      if (origin && emptyFiles.length > 0) setOrigin(object, { ...origin, emptyFiles });
    }
    return this.objects;
  }

  private addDocument(document: YamlDocument | YamlError, { file, label }: TextName): void {
    if (document instanceof YamlError) {
      const source = { ...(file !== undefined && { file }), line: document.line };
      this.addProblem({ message: labelled(label, `invalid YAML: ${document.message}`), source });
    } else if (document.value !== null) {
      const origin = originIn(document, file);
      this.add(document.value, { origin, label, repeats: document.warnings });
    }
  }

  private add(value: unknown, place: Place): void {
    if (Array.isArray(value)) {
      const advice = 'separate objects with "---", or put them in the items of a List';
      this.report([flaw([], `must be a map, not a list; ${advice}`)], place);
    } else if (typeof value === "string") {
      const advice = 'start a comment with "#", and read a path with readManifests';
      this.report([flaw([], `must be a map, not a string; ${advice}`)], place);
    } else if (!isRecord(value)) {
      this.report([wrongType([], "a map", value)], place);
    } else {
      this.addMap(value, place);
    }
  }

  private addMap(value: Record<string, unknown>, place: Place): void {
    const repeat = place.repeats?.find(
      ({ map, key }) =>
        map === value && (IDENTITY_KEYS.includes(key) || (key === "items" && isList(value))),
    );
    if (repeat) {
      const advice = 'put "---" between documents and "-" before each item, or remove one';
      this.report(
        [flaw([repeat.key], `is repeated, so one object would be lost; ${advice}`)],
        place,
      );
    } else if (isUndecrypted(value, place)) {
      this.report([flaw([], ENCRYPTED)], place);
    } else if (isKustomization(value)) {
      this.report([{ path: [], message: `this is a kustomization; ${KUSTOMIZE_ADVICE}` }], place);
    } else if (isList(value)) {
      this.addItems(value, place);
    } else if (isNamed(value)) {
      this.addObject(value, place);
    } else {
      this.report(
        [...identityFlaws(value), ...contentFlaws(value, value.kind === "Secret")],
        place,
      );
    }
  }

  private addItems(list: Record<string, unknown>, { origin, label, repeats }: Place): void {
    const items = itemsOfList(list);
    if (!items) this.report([wrongType(["items"], "a list", list.items)], { origin, label });
    items?.forEach((item, index) => {
      this.add(item, {
        repeats,
        origin: originOfItem(origin, index),
        label: origin ? label : `${label ?? "manifests"}.items[${index}]`,
      });
    });
  }

  private addObject(object: KubeObject, place: Place): void {
    const ref = refOf(object);
    const flaws = contentFlaws(object, isSecret(object));
    if (!place.origin) flaws.push(...restoreWireNames(object));
    const identity = identityOf(ref);
    const first = this.places.get(identity);
    if (first) {
      const message = `is given twice, first at ${formatPlace(first)}; remove or rename one`;
      flaws.push({ path: [], message: `the object ${message}` });
    } else {
      this.places.set(identity, place);
    }
    this.report(flaws, place, ref);
    setOrigin(object, place.origin);
    this.objects.push(object);
  }

  private report(flaws: readonly Flaw[], { origin, label }: Place, ref?: ObjectRef): void {
    for (const { path, message } of flaws) {
      const source = origin?.locate(path);
      this.addProblem({
        message: source?.file === undefined ? labelled(label, message) : message,
        ...(source && { source }),
        ...(ref && { ref }),
      });
    }
  }
}

/**
 * A SopsSecret is applied as it is, for its operator to decrypt. Only text is searched for stray
 * ciphertext, so that a release which stored some can still be rolled back or uninstalled.
 */
function isUndecrypted(value: Record<string, unknown>, { repeats }: Place): boolean {
  if (value.kind === "SopsSecret") return false;
  return repeats ? isEncrypted(value) : hasSopsMetadata(value);
}

function isNamed(value: unknown): value is KubeObject {
  return isRecord(value) && identityFlaws(value).length === 0;
}

function originIn(document: YamlDocument, file: string | undefined): Origin {
  const at = file === undefined ? {} : { file };
  return {
    locate: (path: FieldPath) => ({ ...at, line: document.lineOf(path) }),
    warnings: document.warnings.map(
      ({ message, line }) => `${formatSource({ ...at, line })}: ${message}`,
    ),
  };
}

function formatPlace({ origin, label }: Place): string {
  const source = origin?.locate([]);
  if (!source) return label ?? "manifests";
  return source.file === undefined ? labelled(label, formatSource(source)) : formatSource(source);
}

function labelled(label: string | undefined, text: string): string {
  return label === undefined ? text : `${text} (in ${label})`;
}

/** A custom kind may be called AllowList, and even have `items`, but a real list has no name. */
export function isList(value: Record<string, unknown>): boolean {
  const { kind } = value;
  if (typeof kind !== "string" || !kind.endsWith("List") || !("items" in value)) return false;
  return kind === "List" || !fieldAt(value, ["metadata", "name"]) || holdsObjects(value.items);
}

/**
 * The items of a list, unchecked, or undefined if `value` is no list or its items are malformed.
 * Each item is given its type and its origin, in place.
 */
export function itemsOfList(value: Record<string, unknown>): unknown[] | undefined {
  const items: unknown = isList(value) ? (value.items ?? []) : undefined;
  if (!Array.isArray(items)) return undefined;
  const kind = String(value.kind).slice(0, -"List".length);
  return items.map((item: unknown, index) => {
    if (!isRecord(item)) return item;
    setOrigin(item, originOfItem(originOf(value), index));
    // The server leaves the type out of the items of a typed list.
    const isUntyped = kind !== "" && !item.kind && !item.apiVersion;
    return isUntyped ? Object.assign(item, { apiVersion: value.apiVersion, kind }) : item;
  });
}

function originOfItem(list: Origin | undefined, index: number): Origin | undefined {
  return (
    list && {
      locate: (path) => list.locate(["items", index, ...path]),
      warnings: index === 0 ? list.warnings : [],
    }
  );
}

function holdsObjects(items: unknown): boolean {
  return Array.isArray(items) && items.some((item) => fieldAt(item, ["metadata"]) !== undefined);
}
