import { connect } from "kubewright";
import { Helm } from "kubewright/helm";

await new Helm(connect()).install(JSON.parse(process.argv[2] ?? ""));
