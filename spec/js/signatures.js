// Hashes and signatures: ../records.md#signatures.

import crypto from "node:crypto";
import { checkSizes, concat, encode } from "./encoding.js";
import { check } from "./rules.js";

/** @typedef {{ key: Buffer, secret: crypto.KeyObject }} KeyPair */

// Node.js takes a raw seed only inside PKCS #8, which puts these bytes before it (RFC 8410).
const PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");

/** @param {Parameters<typeof concat>} parts @returns {Buffer} */
export const H = (...parts) => crypto.hash("sha256", concat(...parts), "buffer");

/** @param {Buffer} seed @returns {KeyPair} */
export function keyPair(seed) {
  const secret = crypto.createPrivateKey({ key: concat(PKCS8, seed), format: "der", type: "pkcs8" });
  return { key: crypto.createPublicKey(secret).export({ format: "der", type: "spki" }).subarray(-32), secret };
}

/**
 * Checks bare Ed25519. OpenSSL draws the line between valid and invalid where the spec does.
 * @param {Buffer} key @param {Buffer} message @param {Buffer} sig
 */
export function checkEd25519(key, message, sig) {
  checkSizes(32, key);
  checkSizes(64, sig);
  const jwk = { kty: "OKP", crv: "Ed25519", x: key.toString("base64url") };
  check("signature", crypto.verify(null, message, { key: jwk, format: "jwk" }, sig));
}

/** @param {string} kind @param {Buffer} key @param {Buffer} bytes @param {Buffer} sig */
export function checkSignature(kind, key, bytes, sig) {
  checkEd25519(key, concat("hearsay/1/", kind, 0, bytes), sig);
}

/**
 * Returns the fields of a Signed.
 * @param {string} kind @param {KeyPair} signer @param {string} type @param {import("./encoding.js").Fields} fields
 */
export function sign(kind, signer, type, fields) {
  const body = encode(type, fields);
  return { body, sig: crypto.sign(null, concat("hearsay/1/", kind, 0, body), signer.secret) };
}
