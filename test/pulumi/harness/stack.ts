import * as pulumi from "@pulumi/pulumi";
import { afterAll, beforeAll } from "vitest";
import { installPacked } from "../../support/packed.js";
import { type Host, HostError, type Properties, startHost } from "./host.js";
import { record } from "./monitor.cjs";

export interface Registration {
  readonly urn: string;
  /** With secrets still wrapped. */
  readonly inputs: Properties;
  readonly secretOutputs: readonly string[];
  readonly aliases: readonly string[];
}

export type Program = (() => pulumi.Resource | pulumi.Resource[]) | Registration[];
type Step = "create" | "same" | "update" | "replace";

interface Entry extends Registration {
  readonly id: string;
  readonly outputs: Properties;
}

/** What a preview has in place of an output of a resource that is yet to be made. */
export function unknown<T = string>(): pulumi.Output<T> {
  return pulumi.output(pulumi.unknown) as pulumi.Output<T>;
}

let lastRun: Promise<unknown> = Promise.resolve();

/** One at a time, since Pulumi's settings are global. */
export function register(program: Program, stack = "dev"): Promise<Registration[]> {
  if (Array.isArray(program)) return Promise.resolve(program);
  const run = lastRun.then(() => record(pulumi, program, stack));
  lastRun = run.catch(() => undefined);
  return run;
}

/** The host of a packed project, for the enclosing file. */
export function useHost(): { host: Host; project: string; stack(name?: string): Stack } {
  let stackCount = 0;
  const context = {
    stack: (name = `stack-${++stackCount}`) => new Stack(context.host, name),
  } as ReturnType<typeof useHost>;
  beforeAll(async () => {
    context.project = await installPacked({ dependencies: ["@pulumi/pulumi"] });
    context.host = await startHost(context.project);
  });
  afterAll(() => context.host?.stop());
  return context;
}

/** Stands in for the Pulumi engine: it keeps a state, and calls the host in the engine's order. */
export class Stack {
  entries: Entry[] = [];

  constructor(
    public host: Host,
    readonly name: string,
  ) {}

  get outputs(): Properties {
    return this.entries.at(-1)!.outputs;
  }

  async preview(program: Program): Promise<Step[]> {
    const registrations = await register(program, this.name);
    return Promise.all(registrations.map(async (each) => (await this.#decide(each)).step));
  }

  /** Creates and updates in order, then deletes what is no longer wanted. Stops at a failure. */
  async up(program: Program): Promise<Step[]> {
    const steps: Step[] = [];
    const wanted = new Set<string>();
    for (const registration of await register(program, this.name)) {
      const { step, old, inputs } = await this.#decide(registration);
      const store = (id: string, outputs: Properties): void => {
        const entry = { ...registration, id, outputs: withoutNulls(outputs) };
        if (old?.id === id) this.entries[this.entries.indexOf(old)] = entry;
        else this.entries.push(entry);
        wanted.add(id);
      };
      try {
        if (step === "same") store(old!.id, old!.outputs);
        else if (step === "update") {
          store(old!.id, await this.host.update(old!.id, old!.outputs, inputs));
        } else {
          const { id, outputs } = await this.host.create(inputs);
          store(id, outputs);
        }
      } catch (error) {
        const partial = error instanceof HostError ? error.partial : undefined;
        if (partial) store(partial.id, partial.properties);
        throw error;
      }
      steps.push(step);
    }
    await this.#deleteAllBut(wanted);
    return steps;
  }

  async refresh(): Promise<void> {
    const read = this.entries.map(async (entry) => {
      const outputs = await this.host.read(entry.id, entry.outputs);
      return outputs ? [{ ...entry, outputs }] : [];
    });
    this.entries = (await Promise.all(read)).flat();
  }

  destroy(): Promise<void> {
    return this.#deleteAllBut(new Set());
  }

  /** The state file, less what the program asked to have encrypted. */
  plaintext(): string {
    const omit = (properties: Properties, isSecret: (key: string) => boolean) =>
      Object.entries(properties).filter(([key]) => !isSecret(key));
    return JSON.stringify(
      this.entries.map(({ id, inputs, outputs, secretOutputs }) => [
        id,
        JSON.stringify(inputs, (_, value) => (pulumi.runtime.isRpcSecret(value) ? "" : value)),
        omit(outputs, (key) => secretOutputs.includes(key)),
      ]),
    );
  }

  async #decide({ urn, inputs: given, aliases }: Registration) {
    const urns = [urn, ...aliases.map((name) => urn.replace(/[^:]*$/, name))];
    const old = this.entries.findLast((entry) => urns.includes(entry.urn));
    const { inputs, failures } = await this.host.check(toWire(old?.inputs ?? {}), toWire(given));
    if (failures.length > 0) {
      throw new Error(failures.map((each) => `check ${each.property}: ${each.reason}`).join("\n"));
    }
    if (!old) return { step: "create" as Step, old, inputs };
    const { changes, replaces } = await this.host.diff(old.id, old.outputs, inputs);
    const step: Step = replaces.length > 0 ? "replace" : changes ? "update" : "same";
    return { step, old, inputs };
  }

  async #deleteAllBut(wanted: ReadonlySet<string>): Promise<void> {
    for (const entry of this.entries.toReversed().filter(({ id }) => !wanted.has(id))) {
      await this.host.delete(entry.id, entry.outputs);
      this.entries = this.entries.filter((other) => other !== entry);
    }
  }
}

/** The host does not accept secrets, so the engine unwraps them. */
export function toWire(inputs: Properties): Properties {
  return withoutNulls(pulumi.runtime.unwrapSecretValues(inputs)[0]);
}

/** Pulumi makes no promise to keep a null, so this engine keeps none. */
function withoutNulls(properties: Properties): Properties {
  return JSON.parse(JSON.stringify(properties, (_, value) => value ?? undefined));
}
