import { observe } from "./observe.js";
import { perform } from "./perform.js";

void observe(perform);
