// Prints the milliseconds of each of several renders of the chart whose path it is given.
import { renderChart } from "kubewright/helm";

const [chart = "", renders = "1"] = process.argv.slice(2);
for (let done = 0; done < Number(renders); done++) {
  const start = performance.now();
  await renderChart({ name: "bench", namespace: "kube-system", chart });
  console.log(performance.now() - start);
}
