import type { FunctionTable } from "../function.js";
import { arithmeticFunctions } from "./arithmetic.js";
import { conversionFunctions } from "./conversions.js";
import { createCertificateFunctions } from "./crypto/certificates.js";
import type { KeySupply } from "./crypto/keys.js";
import { passwordFunctions } from "./crypto/passwords.js";
import { dictFunctions } from "./dicts.js";
import { encodingFunctions } from "./encodings.js";
import { formatFunctions } from "./formats/index.js";
import { letterCaseFunctions } from "./letter-case.js";
import { listFunctions } from "./lists.js";
import { pathFunctions } from "./paths.js";
import { randomFunctions } from "./random.js";
import { reflectionFunctions } from "./reflection.js";
import { regexFunctions } from "./regex.js";
import { stringFunctions } from "./strings.js";
import { timeFunctions } from "./time/index.js";
import { urlFunctions } from "./urls.js";
import { versionFunctions } from "./versions.js";

/**
 * Sprig's functions and Helm's own, but for those that need the engine or a cluster. Each render
 * needs its own table: two that shared one would share their generated keys.
 */
export function createHelmFunctions(certificateKeys?: KeySupply): FunctionTable {
  const tables = [
    arithmeticFunctions,
    createCertificateFunctions(certificateKeys),
    conversionFunctions,
    dictFunctions,
    encodingFunctions,
    formatFunctions,
    letterCaseFunctions,
    listFunctions,
    passwordFunctions,
    pathFunctions,
    randomFunctions,
    reflectionFunctions,
    regexFunctions,
    stringFunctions,
    timeFunctions,
    urlFunctions,
    versionFunctions,
  ];
  // Spreading the tables into one object takes ten times as long.
  return Object.fromEntries(tables.flatMap((table) => Object.entries(table)));
}
