import * as pulumi from "@pulumi/pulumi";
import type { Signature } from "../provider/adapter.js";
import { refuseOtherKeys } from "../provider/keys.js";
import { encodeOption, formOf, type Properties } from "../wire.js";
import { resolveOption } from "./resolve.js";
import { refuseIdleOptions } from "./resource-options.js";

/** The arguments of `CustomResource` that make a dynamic resource of this kind. */
export function registration(
  signature: Signature,
  name: string,
  args: object,
  options: pulumi.CustomResourceOptions = {},
): [string, string, Properties, pulumi.CustomResourceOptions] {
  refuseOtherKeys(signature, args);
  refuseIdleOptions(signature, args as Properties, options);
  const { kind, forms, outputs, secretOutputs = [] } = signature;
  const type = `pulumi-nodejs:dynamic/kubewright:${kind}`;
  const properties: Properties = Object.fromEntries(
    [...outputs, "drift"].map((key) => [key, undefined]),
  );
  const secrets = [...(options.additionalSecretOutputs ?? []), ...secretOutputs, "filesDigest"];
  for (const [key, given] of Object.entries(args)) {
    const form = formOf(forms, key);
    const isSecret = form.isSecret?.(given) ?? false;
    const send = (part: unknown, ...path: number[]): pulumi.Output<unknown> => {
      const wire = resolveOption(part, [key, ...path]).apply((value) => encodeOption(form, value));
      return isSecret ? pulumi.secret(wire) : wire;
    };
    properties[key] =
      form.itemwise && Array.isArray(given)
        ? given.map((item, index) => send(item, index))
        : send(given);
    if (isSecret) secrets.push(key);
  }
  const urn = pulumi.createUrn(name, type, options.parent);
  properties.owner = pulumi.interpolate`${organization()}/${urn}`;
  properties.__provider = stub(kind);
  return [type, name, properties, { ...options, additionalSecretOutputs: secrets }];
}

/**
 * What Pulumi stores, and runs years later to destroy the resource. Its closure serialiser would
 * write the same in a text that varies with the bundler, the module format and its own version.
 */
function stub(kind: string): string {
  return `exports.handler = () => require("kubewright/pulumi").providerFor("${kind}");\n`;
}

function organization(): string {
  try {
    return pulumi.getOrganization();
  } catch {
    // A program under `setMocks` has none. This is what self-managed backends call theirs.
    return "organization";
  }
}
