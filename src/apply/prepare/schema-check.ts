// Loaded on first use, since few calls bring a CRD together with objects of its kind.
export { checkCustomResource } from "../../schema/internal.js";
