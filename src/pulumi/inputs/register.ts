import { types } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { adviceFor, type KubewrightError, optionError, printable } from "../../core/internal.js";
import { type FieldPath, formatFieldPath, MAX_DEPTH } from "../../manifest/internal.js";
import { SOURCE_KEYS } from "./options.js";
import { VALUE_KEYS, withSecrecy } from "./outputs.js";
import { encodeOption, formOf, type Properties, refuseOtherKeys, type Signature } from "./wire.js";

const IMPORT_ADVICE = "To take over what exists, pass adopt: true with the arguments.";

/** The first key of one of Pulumi's property paths, bare or in brackets, and the rest. */
const PROPERTY_PATH = /^(?:\["([^"]*)"\]|([^.[]*))(.*)$/s;

/** The arguments of `CustomResource` that make a dynamic resource of this kind. */
export function registration(
  signature: Signature,
  name: string,
  args: object,
  options: pulumi.CustomResourceOptions = {},
): [string, string, Properties, pulumi.CustomResourceOptions] {
  refuseOtherKeys(signature, args);
  refuseIgnoredOptions(signature, args as Properties, options);
  const { kind, forms, outputs, secretOutputs = [] } = signature;
  const type = `pulumi-nodejs:dynamic/kubewright:${kind}`;
  const properties: Properties = Object.fromEntries(
    [...outputs, "drift"].map((key) => [key, undefined]),
  );
  const secrets = [...(options.additionalSecretOutputs ?? []), ...secretOutputs, "filesDigest"];
  const { outputs: fields, ...others } = args as Properties;
  const content: pulumi.Output<unknown>[] = [];
  for (const [key, given] of Object.entries(others)) {
    const form = formOf(forms, key);
    const isSecret = form.isSecret?.(given) ?? false;
    const send = (part: unknown, ...path: number[]): pulumi.Output<unknown> => {
      const resolved: pulumi.Output<unknown> = pulumi.output(toPlain(part, [key, ...path]));
      if (form.isContent) content.push(resolved);
      const wire = resolved.apply((value) => encodeOption(form, value));
      return isSecret ? pulumi.secret(wire) : wire;
    };
    properties[key] =
      form.itemwise && Array.isArray(given)
        ? given.map((item, index) => send(item, index))
        : send(given);
    if (isSecret) secrets.push(key);
  }
  if (fields !== undefined) {
    const marked = withSecrecy(toPlain(fields, ["outputs"]), content);
    properties.outputs = marked.apply((value) => encodeOption(formOf(forms, "outputs"), value));
    for (const key of Object.values(VALUE_KEYS)) properties[key] = undefined;
    secrets.push(VALUE_KEYS.secret, ...(secrets.includes("outputs") ? [VALUE_KEYS.plain] : []));
  }
  const urn = pulumi.createUrn(name, type, options.parent);
  properties.owner = pulumi.interpolate`${organization()}/${urn}`;
  // Pulumi stores this text, and runs it to destroy the resource. It is written by hand because the
  // output of Pulumi's closure serialiser varies with the bundler, the module format and its version.
  properties.__provider = `exports.handler = () => require("kubewright/pulumi").providerFor("${kind}");\n`;
  return [type, name, properties, { ...options, additionalSecretOutputs: secrets }];
}

function organization(): string {
  try {
    return pulumi.getOrganization();
  } catch {
    // A program under `setMocks` has none. This is what self-managed backends call theirs.
    return "organization";
  }
}

/** Pulumi would turn a Date or a Map into `{}`, and drop a function, with no error. */
function toPlain(value: unknown, path: FieldPath): unknown {
  if (path.length > MAX_DEPTH) {
    throw refusal(path.slice(0, 1), `contains itself, or is nested over ${MAX_DEPTH} deep`);
  }
  if (pulumi.Output.isInstance(value)) return value.apply((inner) => toPlain(inner, path));
  if (types.isPromise(value)) return value.then((inner) => toPlain(inner, path));
  if (types.isDate(value)) return value.toISOString();
  if (Array.isArray(value)) return value.map((item, index) => toPlain(item, [...path, index]));
  const type = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (type === "Object") {
    const entries = Object.entries(value as object);
    return Object.fromEntries(entries.map(([key, field]) => [key, toPlain(field, [...path, key])]));
  }
  if (typeof value === "number" && !Number.isFinite(value)) throw refusal(path, `is ${value}`);
  if (["String", "Number", "Boolean", "BigInt", "Null", "Undefined"].includes(type)) return value;
  throw refusal(path, `is of type ${type}`);
}

function refusal(path: FieldPath, problem: string): KubewrightError {
  return optionError(
    `${formatFieldPath(path)} ${problem}, which Pulumi cannot store. Give plain data.`,
  );
}

/** Refuses those of Pulumi's resource options that its engine would accept and then ignore. */
function refuseIgnoredOptions(
  signature: Signature,
  args: Properties,
  options: pulumi.CustomResourceOptions,
): void {
  const refuse = (option: string, advice: string): never => {
    throw optionError(`${signature.kind} cannot obey Pulumi's ${option}. ${advice}`);
  };
  if (options.import !== undefined) refuse("import", IMPORT_ADVICE);
  if (options.id !== undefined) refuse("id", IMPORT_ADVICE);
  if (options.customTimeouts) refuse("customTimeouts", "Pass timeoutMs with the arguments.");
  if (options.provider && !SOURCE_KEYS.some((key) => key in args)) {
    refuse(
      "provider",
      "It would use the cluster that kubectl does, not the provider's. Pass kubeconfig, " +
        "kubeconfigPath or context with the arguments.",
    );
  }
  for (const option of ["ignoreChanges", "replaceOnChanges"] as const) {
    for (const path of options[option] ?? []) {
      const problem = problemWithPath(signature, args, path);
      if (problem) refuse(`${option} for ${printable(path)}`, problem);
    }
  }
}

function problemWithPath(
  { table, forms }: Signature,
  args: Properties,
  path: string,
): string | undefined {
  if (path === "*") return undefined;
  const [, quoted, bare, rest = ""] = PROPERTY_PATH.exec(path) ?? [];
  const key = quoted ?? bare ?? "";
  const forFields =
    "ignoreFields" in table ? " To leave an object's field to others, use ignoreFields." : "";
  if (!Object.hasOwn(table, key)) {
    return `The path names no argument. ${adviceFor(key, Object.keys(table))}${forFields}`;
  }
  const { isText, itemwise } = formOf(forms, key);
  const isItem = itemwise && Array.isArray(args[key]) && /^\[(?:\d+|\*)\]$/.test(rest);
  if (!isText || rest === "" || isItem) return undefined;
  return `Pulumi sees ${key} as one text, so name all of it: "${key}".${forFields}`;
}
