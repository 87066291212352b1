// Where Helm and Docker keep their settings.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { isRecord, KubewrightError, printable } from "../../../core/internal.js";
import { textOfFile } from "../../../manifest/internal.js";

export function repositoriesFile(): string {
  return process.env.HELM_REPOSITORY_CONFIG || join(helmFolder(), "repositories.yaml");
}

/** In the order in which Helm asks them. */
export function registryLoginFiles(): string[] {
  const { HELM_REGISTRY_CONFIG, DOCKER_CONFIG } = process.env;
  return [
    HELM_REGISTRY_CONFIG || join(helmFolder(), "registry", "config.json"),
    join(DOCKER_CONFIG || join(homedir(), ".docker"), "config.json"),
  ];
}

function helmFolder(): string {
  const { HELM_CONFIG_HOME, XDG_CONFIG_HOME, APPDATA } = process.env;
  if (HELM_CONFIG_HOME) return HELM_CONFIG_HOME;
  if (XDG_CONFIG_HOME) return join(XDG_CONFIG_HOME, "helm");
  if (process.platform === "win32" && APPDATA) return join(APPDATA, "helm");
  return join(homedir(), process.platform === "darwin" ? "Library/Preferences" : ".config", "helm");
}

/** Empty if there is no such file. No error quotes the text, which holds passwords. */
export async function readSettings(
  file: string,
  parse: (text: string) => unknown,
): Promise<Record<string, unknown>> {
  let settings: unknown;
  try {
    const text = textOfFile(await readFile(file));
    settings = (text.trim() === "" ? undefined : parse(text)) ?? {};
  } catch (error) {
    if (isAbsent(error)) return {};
    if (isRecord(error) && "syscall" in error) {
      throw badSettings(file, `cannot be read (${String(error.code)})`);
    }
  }
  if (isRecord(settings)) return settings;
  throw badSettings(file, "is malformed");
}

export function badSettings(file: string, problem: string): KubewrightError {
  return new KubewrightError("CREDENTIALS_FAILED", printable(`${file} ${problem}. Correct it.`));
}

export function isAbsent(error: unknown): boolean {
  return isRecord(error) && (error.code === "ENOENT" || error.code === "ENOTDIR");
}

/** A setting that is text, and not empty. Helm writes an empty one for each that is unset. */
export function textIn(settings: Record<string, unknown>, key: string): string | undefined {
  const value = settings[key];
  return typeof value === "string" && value !== "" ? value : undefined;
}
