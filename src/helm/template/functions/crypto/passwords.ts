import { isUtf8 } from "node:buffer";
import { createCipheriv, createDecipheriv, createHmac, randomBytes, scrypt } from "node:crypto";
import { decodeText, toBuffer } from "../../bytes.js";
import { func, Library, TemplateError, type FunctionTable } from "../../function.js";
import type { Budget } from "../../limits.js";
import { decodeBase64 } from "../encodings.js";

const bcryptLibrary = new Library(() => import("bcryptjs"));

const BCRYPT_COST = 10;
const LONGEST_BCRYPT_PASSWORD = 72;
const SLOW_HASH_STEPS = 250_000;

function bcrypt(password: string, budget: Budget): string {
  if (password.length > LONGEST_BCRYPT_PASSWORD) {
    return "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes";
  }
  // The library hashes text, so other bytes would give the hash of a different password.
  if (!isUtf8(toBuffer(password))) throw new TemplateError("the password is not UTF-8");
  budget.spend(SLOW_HASH_STEPS);
  const { genSaltSync, hashSync } = bcryptLibrary.get();
  const salt = genSaltSync(BCRYPT_COST).replace("$2b$", () => "$2a$");
  return hashSync(decodeText(password), salt);
}

// The tables of the Master Password algorithm, version 3.
const SCOPE = "com.lyndir.masterpassword";
const PATTERNS = new Map([
  ["maximum", "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno"],
  [
    "long",
    "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno " +
      "CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno " +
      "CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno " +
      "CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno",
  ],
  ["medium", "CvcnoCvc CvcCvcno"],
  ["short", "Cvcn"],
  ["basic", "aaanaaan aannaaan aaannaaa"],
  ["pin", "nnnn"],
]);
const LETTERS = "AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz";
const CHARACTERS: Readonly<Record<string, string>> = {
  C: "BCDFGHJKLMNPQRSTVWXYZ",
  c: "bcdfghjklmnpqrstvwxyz",
  v: "aeiou",
  a: LETTERS,
  n: "0123456789",
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${LETTERS}0123456789!@#$%^&*()`,
};

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function scoped(name: string): Buffer {
  return Buffer.concat([toBuffer(SCOPE), uint32(name.length), toBuffer(name)]);
}

function masterKey(password: string, user: string): Promise<Buffer> {
  const cost = { N: 32_768, r: 8, p: 2, maxmem: 2 ** 26 };
  return new Promise((resolve, reject) => {
    scrypt(toBuffer(password), scoped(user), 64, cost, (error, key) =>
      error ? reject(error) : resolve(key),
    );
  });
}

const derivePassword = func(
  ["uint32", "string", "string", "string", "string"],
  async (counter, kind, password, user, site, budget) => {
    const patterns = PATTERNS.get(kind)?.split(" ");
    if (!patterns) return `cannot find password template ${kind}`;
    budget.spend(2 * SLOW_HASH_STEPS);
    const key = await masterKey(password, user);
    const seed = createHmac("sha256", key).update(scoped(site)).update(uint32(counter)).digest();
    const choose = (choices: ArrayLike<string>, at: number): string =>
      choices[seed.readUInt8(at) % choices.length] ?? "";
    return Array.from(choose(patterns, 0), (symbol, at) =>
      choose(CHARACTERS[symbol] ?? "", at + 1),
    ).join("");
  },
);

const AES_BLOCK = 16;

/** The password itself, cut or filled with zeros. That is weak, but it is Helm's format. */
function aesKey(password: string): Buffer {
  return toBuffer(password.slice(0, 32).padEnd(32, "\0"));
}

const STEPS_FOR_A_CIPHER = 300;

function encrypt(password: string, text: string, budget: Budget): string {
  budget.spend(STEPS_FOR_A_CIPHER);
  if (text === "") return "";
  const iv = randomBytes(AES_BLOCK);
  const cipher = createCipheriv("aes-256-cbc", aesKey(password), iv);
  return Buffer.concat([iv, cipher.update(text, "latin1"), cipher.final()]).toString("base64");
}

function decrypt(password: string, base64: string, budget: Budget): string {
  budget.spend(STEPS_FOR_A_CIPHER);
  if (base64 === "") return "";
  const sealed = decodeBase64(base64);
  if ("faultAt" in sealed || sealed.length < 2 * AES_BLOCK || sealed.length % AES_BLOCK !== 0) {
    throw new TemplateError("the text is not a result of encryptAES");
  }
  const decipher = createDecipheriv("aes-256-cbc", aesKey(password), sealed.subarray(0, AES_BLOCK));
  const padded = decipher.setAutoPadding(false).update(sealed.subarray(AES_BLOCK));
  const length = padded.length - padded.readUInt8(padded.length - 1);
  if (length < 0) throw new TemplateError("the password is wrong");
  return padded.toString("latin1", 0, length);
}

export const passwordFunctions: FunctionTable = {
  bcrypt: bcryptLibrary.serve(func(["string"], bcrypt)),
  htpasswd: bcryptLibrary.serve(
    func(["string", "string"], (user, password, budget) =>
      user.includes(":") ? `invalid username: ${user}` : `${user}:${bcrypt(password, budget)}`,
    ),
  ),
  derivePassword,
  encryptAES: func(["string", "string"], encrypt),
  decryptAES: func(["string", "string"], decrypt),
};
