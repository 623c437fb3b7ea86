// Invitations and sealed messages: ../conventions.md#private-topics.

import { xchacha20poly1305 } from "@noble/ciphers/chacha";
import { base32 } from "multiformats/bases/base32";
import { ABSENT, be64, concat } from "./encoding.js";
import { checkMessage, SEALED } from "./messages.js";
import { check, MaxPayload, under } from "./rules.js";
import { checkSignature } from "./signatures.js";

/** @import { Fields } from "./encoding.js" */
/** @typedef {{ key: Buffer, secret: Buffer, text: string }} Invitation */

const PREFIX = "topic:invitation:";

/** @param {string} given @returns {Invitation} */
export function readInvitation(given) {
  const text = given
    .replace(/\p{White_Space}/gu, "")
    .toLowerCase()
    .replace(/^["'\ufeff]+|["'\ufeff]+$/g, "");
  const bytes = under("invitation.text", () => concat(base32.baseDecode(text.slice(PREFIX.length))));
  check("invitation.text", bytes.length === 128 && text === PREFIX + base32.baseEncode(bytes));
  const [key, sig, secret] = [bytes.subarray(0, 32), bytes.subarray(32, 96), bytes.subarray(96)];
  checkSignature("invitation", key, concat(key, secret), sig);
  return { key, secret, text };
}

/** @param {Invitation} invitation @param {Buffer} publisher @param {Fields} message */
export function openEvent({ key, secret }, publisher, message) {
  return open(secret, message, message.body, concat("hearsay/1/private-event", 0, key, publisher));
}

/** @param {Invitation} invitation @param {Fields} p2p */
export function openReply({ key, secret }, { src, message }) {
  const { body, dst, reply_to } = message;
  const associated = concat("hearsay/1/private-reply", 0, key, src, dst.subarray(1), be64(reply_to));
  const opened = open(secret, message, body.subarray(32), associated);
  check("sealed.tag", key.equals(body.subarray(0, 32)));
  return opened;
}

/**
 * @param {Buffer} secret @param {Fields} message @param {Buffer} box nonce ‖ ciphertext @param {Buffer} associated
 * @returns {Fields}
 */
function open(secret, message, box, associated) {
  check("sealed.protocol", message.protocol.name === SEALED && message.protocol.version === 1);
  const plain = under("sealed.tag", () => decrypt(secret, box, associated));
  const sigAt = 6 + plain[0];
  const bodyAt = sigAt + plain[1];
  check("sealed.content", plain.length >= bodyAt && plain.length - bodyAt <= MaxPayload);
  return under("sealed.content", () => {
    const name = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(plain.subarray(6, sigAt));
    const protocol = { name, version: plain.readUInt32BE(2) };
    const opened = { ...message, protocol, sig: plain.subarray(sigAt, bodyAt), body: plain.subarray(bodyAt) };
    const context = concat("hearsay/1/private-attributes", 0, box.subarray(0, 24), associated);
    return {
      ...checkMessage(opened),
      attributes: ABSENT,
      sealedAttributes: { secret, box: message.attributes, context },
    };
  });
}

/**
 * Throws for attributes that count as absent. The message stands either way, so they are opened apart.
 * @param {Fields} message from openEvent or openReply
 */
export function openAttributes({ sealedAttributes: { secret, box, context } }) {
  return box.length === 0 ? ABSENT : under("sealed.attributes", () => decrypt(secret, box, context));
}

/** @param {Invitation} invitation @param {Buffer} from @param {Buffer} to @param {bigint} queue @param {Buffer} box */
export function openNote({ key, secret }, from, to, queue, box) {
  const associated = concat("hearsay/1/private-queue-note", 0, key, from, to, be64(queue));
  return under("note.sealed", () => decrypt(secret, box, associated));
}

/** @param {Buffer} secret @param {Buffer} box nonce ‖ ciphertext @param {Buffer} associated */
const decrypt = (secret, box, associated) =>
  concat(xchacha20poly1305(secret, box.subarray(0, 24), associated).decrypt(box.subarray(24)));
