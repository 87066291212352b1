import { Applier, type ApplyOptions, connect, type Manifest } from "../../../src/index.js";

const { kubeconfigPath, input, options } = JSON.parse(process.argv[2]!) as {
  kubeconfigPath: string;
  input: Manifest[];
  options: ApplyOptions;
};

// One request at a time, so that a request's number means the same in every run.
void new Applier(connect({ kubeconfigPath, concurrency: 1 })).apply(input, options);
