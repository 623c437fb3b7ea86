// Messages, in a run or between two nodes: ../records.md#messages and #p2pmessage.

import { ABSENT, checkSizes, decode, encode, isText, optional32, orZeros } from "./encoding.js";
import { check, MaxP2P, MaxPayload, MaxProtocol, MaxSealed } from "./rules.js";
import { checkSignature } from "./signatures.js";

/** @import { Fields } from "./encoding.js" */

export const SEALED = "hearsay/sealed";

/** Checks a whole EngineMessage, and returns it with a protocol. @param {Fields} message @returns {Fields} */
export function checkMessage(message) {
  const { src, dst, body, sig } = message;
  const protocol = message.protocol ?? { name: "", version: 0 };
  const domain = optional32(message.domain);
  checkSizes(32, src);
  check("message.size", body.length <= (protocol.name === SEALED ? MaxSealed : MaxPayload));
  const toTopic = dst[0] === 3 && dst.length === 34 && dst[1] <= 1;
  check("message.dst", toTopic || ((dst[0] === 1 || dst[0] === 2) && dst.length === 33));
  check("message.scope", message.scope === 0);
  check("message.transport", message.transport <= 3);
  check("message.protocol", isText(protocol.name, MaxProtocol));
  if (sig.length) {
    const stated = protocol.name || protocol.version ? protocol : null;
    const signed = { ...message, sig: ABSENT, attributes: ABSENT, domain, protocol: stated };
    checkSignature("engine-message", src, encode("EngineMessage", signed), sig);
  }
  return { ...message, protocol };
}

/** @param {Buffer} bytes a Signed @returns {Fields} */
export function readP2P(bytes) {
  check("p2p.size", bytes.length <= MaxP2P);
  const { body, sig } = decode("Signed", bytes);
  const p2p = decode("P2PMessage", body);
  checkSizes(32, p2p.src, p2p.dst);
  check("p2p.message", p2p.message);
  const message = checkMessage({ ...p2p.message, src: orZeros(p2p.message.src) });
  checkSignature("p2p-message", p2p.src, body, sig);
  return { ...p2p, message };
}
