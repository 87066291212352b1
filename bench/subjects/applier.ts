// What a user's script does. Arguments: apply | plan | delete, the manifests' path, the options.
import { Applier, type ApplyOptions, connect, readManifests, type SetRef } from "kubewright";

const [verb, path = "", json = "{}"] = process.argv.slice(2);
const options = JSON.parse(json) as ApplyOptions & SetRef;
const applier = new Applier(connect());

if (verb === "delete") await applier.delete(options);
else await applier[verb === "plan" ? "plan" : "apply"](await readManifests(path), options);
