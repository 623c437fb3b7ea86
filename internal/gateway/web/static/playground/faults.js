// The faults that a click can give one of the playground's links.

/** @import { Link } from "./main.js" */

const second = 1e9;

/**
 * @typedef {object} Fault
 * @property {string} verb
 * @property {Partial<Link>} change what to ask of the link
 */

/**
 * @param {string} choice a value of the page's list of faults, such as "flap 5"
 * @returns {Fault}
 */
export function parseFault(choice) {
  const [kind, amount] = choice.split(" ");
  if (kind === "throttle") return { verb: "Throttle", change: { bits_per_second: Number(amount) } };
  if (kind === "flap") return { verb: "Flap", change: { flap_every_ns: Number(amount) * second } };
  return { verb: "Cut", change: { cut: true } };
}

/**
 * A click heals a link that is cut, or that has the chosen fault already.
 * @param {Link} link
 * @param {Fault} fault
 */
export function clickHeals(link, { change }) {
  return link.cut || link.bits_per_second === change.bits_per_second || link.flap_every_ns === change.flap_every_ns;
}

/**
 * Names each thing that slows a link down.
 * @param {Link} link
 */
export function impairments({ bits_per_second: bits, flap_every_ns: every }) {
  return [bits ? `${bits / 1000} kbit/s` : "", every ? `flaps ${every / second} s` : ""].filter(Boolean);
}
