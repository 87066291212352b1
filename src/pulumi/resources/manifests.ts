import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import type { ApplyOptions } from "../../apply/internal.js";
import type { ObjectRef } from "../../core/internal.js";
import type { ManifestInput } from "../../manifest/internal.js";
import { manifestsAdapter } from "../adapters/manifests.js";
import type { Inputs, ResourceWriteOptions } from "../options.js";
import { registration } from "../program/registration.js";

/** What {@link Manifests} takes, as plain data. */
export interface ManifestsOptions
  extends ResourceWriteOptions, Omit<ApplyOptions, keyof ResourceWriteOptions | "signal"> {
  /** YAML or JSON text, objects, or an array of both. */
  readonly manifests?: ManifestInput;
  /** Files, folders and globs, from the program's folder. Only their digest is stored. */
  readonly files?: string | readonly string[];
  /** The set's name. The default is made from the resource's name and its stack. */
  readonly set?: string;
}

/** The arguments of {@link Manifests}. */
export type ManifestsArgs = Inputs<ManifestsOptions>;

/** Objects that are applied, pruned and deleted together, as a set. */
export class Manifests extends CustomResource {
  /** The name of the set that owns the objects. */
  declare readonly setName: Output<string>;
  /** The objects, in the order of the input. */
  declare readonly objects: Output<ObjectRef[]>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;

  constructor(name: string, args: ManifestsArgs, options?: CustomResourceOptions) {
    super(...registration(manifestsAdapter, name, args, options));
  }
}
