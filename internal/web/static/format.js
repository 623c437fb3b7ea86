// Numbers, names and payloads as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} perSecond */
export const rate = (perSecond) => compact.format(perSecond < 10 ? perSecond : Math.round(perSecond));

/** @param {string} rfc3339 */
export const time = (rfc3339) => (Number.isNaN(Date.parse(rfc3339)) ? "?" : clock.format(new Date(rfc3339)));

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * Identities of one kind begin alike, so the end stands for the whole.
 * @param {string} identity
 */
export const short = (identity) => `…${identity.slice(-6)}`;

/**
 * Returns the start of a stranger's text, with an escape for what could hide or reorder it.
 * @param {string} text
 * @param {number} most characters
 */
export function visible(text, most = 300) {
  // Joining makes a copy. A slice would keep a whole 1 MiB payload alive.
  const start = [...text.slice(0, most)].join("");
  const escaped = start.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (c) =>
    c === "\n" ? "\\n" : c === "\t" ? "\\t" : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return text.length > most ? `${escaped}…` : escaped;
}
