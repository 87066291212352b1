// Finds every kustomization and resource file before anything is built. A folder that is named many
// times is loaded once, so a tree that would grow past the limits is refused at no cost.
import { basename, isAbsolute } from "node:path";
import { printable } from "../../core/internal.js";
import { textAt } from "../../manifest/internal.js";
import { BUILT_IN_SCHEMA, type MergeSchema, readOpenApi } from "../../patch/internal.js";
import type { Build } from "../build.js";
import { checkTotalSize, MAX_KUSTOMIZATIONS, MAX_NESTING, overLimit } from "../limits.js";
import { buildError } from "../resource.js";
import { type Disk, type File, type Found, isWithin } from "./disk.js";
import { fileText, isInline, readSettings, type Settings, type Text } from "./documents.js";
import { kustomization, type Kustomization } from "./settings.js";
import type { Item } from "./shape.js";

/** A kustomization, with all that it includes. */
export interface Tree {
  readonly folder: Found;
  readonly fileName: string;
  readonly settings: Kustomization;
  readonly schema: MergeSchema | undefined;
  readonly resources: readonly Include[];
  readonly components: readonly (Item & { readonly tree: Tree })[];
  readonly generators: readonly Include[];
  readonly transformers: readonly Include[];
  readonly validators: readonly Include[];
  readonly cost: Cost;
  readonly disk: Disk;
}

/** An entry that gives objects. With neither a file nor a tree, its text is their YAML. */
export interface Include extends Item {
  readonly file?: File;
  readonly tree?: Tree;
}

/** Each counts as often as it is included. */
interface Cost {
  readonly kustomizations: number;
  readonly bytes: number;
}

const FILE_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const API_VERSIONS = new Map([
  ["Kustomization", "kustomize.config.k8s.io/v1beta1"],
  ["Component", "kustomize.config.k8s.io/v1alpha1"],
]);
const BUILT_IN_VERSION = "v1.21.2";

/** Enough to keep the disk busy, and far from any limit on open files. */
const FILES_AT_ONCE = 32;

export async function loadTree(disk: Disk, build: Build): Promise<Tree> {
  const loader = new TreeLoader(disk, build);
  const folder = await disk.root();
  return loader.load(folder, await loader.fileIn(folder), []);
}

/** Reads a file that an entry of the tree's kustomization names. */
export function readFileOf({ disk, folder }: Tree, { text, entry }: Item): Promise<File> {
  return entry.run(() => disk.read(folder, text));
}

export async function readTextOf(tree: Tree, item: Item): Promise<Text> {
  const file = await readFileOf(tree, item);
  return item.entry.run(() => fileText(file));
}

/** Reads a file of settings that an entry names. */
export async function readSettingsOf(tree: Tree, item: Item, build: Build): Promise<Settings> {
  const text = await readTextOf(tree, item);
  return item.entry.run(() => readSettings(text, build));
}

class TreeLoader {
  readonly #disk: Disk;
  readonly #build: Build;
  readonly #trees = new Map<string, Tree>();

  constructor(disk: Disk, build: Build) {
    this.#disk = disk;
    this.#build = build;
  }

  async fileIn(folder: Found): Promise<File> {
    const found = await Promise.all(FILE_NAMES.map((name) => this.#disk.find(folder, name)));
    const [name, other] = FILE_NAMES.filter((_, index) => found[index]?.isFolder === false);
    const place = printable(folder.name);
    if (other) throw buildError(`${place} has both ${name} and ${other}. Keep one.`);
    if (name) return this.#disk.read(folder, name);
    throw buildError(
      `${place} has no kustomization.yaml. Add one, or read plain manifests with readManifests.`,
    );
  }

  /** `above` holds the folders of the kustomizations that lead here. */
  async load(folder: Found, file: File, above: readonly Found[]): Promise<Tree> {
    await this.#build.pause();
    const settings = readKustomization(file, this.#build);
    const way = [...above, folder];
    const include = (items: readonly Item[]): Promise<Include[]> => this.#all(items, folder, way);
    const plugins = async (items: readonly Item[]): Promise<Include[]> => [
      ...items.filter(isInline),
      ...(await include(items.filter((item) => item.text !== "" && !isInline(item)))),
    ];
    const resources = (await include([...settings.resources, ...settings.bases])).map(asBase);
    const components = (await include(settings.components)).map(asComponent);
    const generators = (await plugins(settings.generators)).map(asBase);
    const transformers = (await plugins(settings.transformers)).map(asBase);
    const validators = (await plugins(settings.validators)).map(asBase);
    const included = { resources, components, generators, transformers, validators };
    const tree: Tree = {
      ...included,
      folder,
      fileName: basename(file.path),
      settings,
      schema: await this.#schemaOf(settings, folder),
      cost: await settings.entry.run(() => costOf(file, Object.values(included).flat())),
      disk: this.#disk,
    };
    this.#trees.set(folder.path, tree);
    return tree;
  }

  async #all(items: readonly Item[], folder: Found, way: readonly Found[]): Promise<Include[]> {
    const includes: Include[] = [];
    for (let start = 0; start < items.length; start += FILES_AT_ONCE) {
      const batch = items.slice(start, start + FILES_AT_ONCE);
      const results = await Promise.allSettled(batch.map((item) => this.#open(item, folder)));
      // In order, so that the same input always gives the same error.
      for (const result of results) {
        if (result.status === "rejected") throw result.reason;
        const { item, found } = result.value;
        if ("bytes" in found) includes.push({ ...item, file: found });
        else includes.push({ ...item, tree: await this.#enter(item, found, way) });
      }
    }
    return includes;
  }

  #open(item: Item, folder: Found): Promise<{ item: Item; found: Found | File }> {
    return item.entry.run(async () => {
      const found = await this.#disk.get(folder, item.text);
      return { item, found: found.isFolder ? found : await this.#disk.read(folder, item.text) };
    });
  }

  async #enter({ text, entry }: Item, folder: Found, way: readonly Found[]): Promise<Tree> {
    if (isAbsolute(text)) throw entry.error("The path of a folder must be relative.");
    const inside = way.findIndex(({ path }) => isWithin(path, folder.path));
    if (inside !== -1) {
      const cycle = [...way.slice(inside), folder].map(({ name }) => printable(name));
      throw entry.error(
        `This makes a cycle: ${cycle.join(" → ")}. A kustomization cannot include its own ` +
          "folder, or one that holds it.",
      );
    }
    const known = this.#trees.get(folder.path);
    if (known) return known;
    const file = await entry.run(() => {
      if (way.length < MAX_NESTING) return this.fileIn(folder);
      throw overLimit(`Kustomizations are nested more than ${MAX_NESTING} deep`);
    });
    return this.load(folder, file, way);
  }

  async #schemaOf({ openapi, entry }: Kustomization, at: Found): Promise<MergeSchema | undefined> {
    const { path, version } = openapi;
    return entry.at("openapi").run(async () => {
      if (path !== undefined && version) throw buildError("Give a path or a version, not both.");
      if (path !== undefined) {
        const text = fileText(await this.#disk.read(at, path));
        return readOpenApi(readSettings(text, this.#build).value);
      }
      if (!version || version === BUILT_IN_VERSION) return version ? BUILT_IN_SCHEMA : undefined;
      throw buildError(`Only the version ${BUILT_IN_VERSION} is built in. Give a schema's path.`);
    });
  }
}

function readKustomization(file: File, build: Build): Kustomization {
  const { value, entry } = readSettings(fileText(file), build);
  if (textAt(value, "apiVersion")?.startsWith("kustomize.toolkit.fluxcd.io/")) {
    throw entry.error("This is an object of Flux. Build the folder that its spec.path names.");
  }
  const settings = kustomization(value, entry, "strict");
  const apiVersion = API_VERSIONS.get(settings.kind || "Kustomization");
  if (!apiVersion) throw entry.at("kind").error("This must be Kustomization or Component.");
  if (settings.apiVersion && settings.apiVersion !== apiVersion) {
    throw entry.at("apiVersion").error(`For this kind it must be ${apiVersion}.`);
  }
  const saysSomething = Object.entries(value ?? {}).some(
    ([key, field]) => !/^(?:apiVersion|kind|bases)$/i.test(key) && field !== null && field !== "",
  );
  if (saysSomething || settings.bases.length > 0) return settings;
  throw entry.error("The kustomization is empty. To build nothing, write `resources: []`.");
}

function asBase(include: Include): Include {
  if (include.tree?.settings.kind !== "Component") return include;
  throw include.entry.error("This is a Component. List it under components.");
}

function asComponent({ tree, ...item }: Include): Item & { tree: Tree } {
  if (tree?.settings.kind === "Component") return { ...item, tree };
  throw item.entry.error(
    "This is not a folder whose kustomization has `kind: Component`. List it under resources.",
  );
}

function costOf(own: File, includes: readonly Include[]): Cost {
  let [kustomizations, bytes] = [1, own.size];
  for (const { tree, file } of includes) {
    kustomizations += tree?.cost.kustomizations ?? 0;
    bytes += tree?.cost.bytes ?? file?.size ?? 0;
  }
  if (kustomizations > MAX_KUSTOMIZATIONS) {
    throw overLimit(`Counting each use, the build has over ${MAX_KUSTOMIZATIONS} kustomizations`);
  }
  checkTotalSize(bytes);
  return { kustomizations, bytes };
}
