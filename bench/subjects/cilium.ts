// Arguments: install | upgrade, the chart's path, then --set strings.
import { connect } from "kubewright";
import { Cilium } from "kubewright/cilium";

const [verb, chart, ...setValues] = process.argv.slice(2);
const cilium = new Cilium(connect());
await cilium[verb === "install" ? "install" : "upgrade"]({
  chart,
  setValues,
  waitForRollout: false,
});
