// Numbers, names and payloads as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const minute = new Intl.DateTimeFormat("en", { timeStyle: "short", hourCycle: "h23" });
const dayAndMinute = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {<T>(items: T[], of: (item: T) => number) => number} */
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/** @param {number} perSecond */
export const rate = (perSecond) => compact.format(perSecond < 10 ? perSecond : Math.round(perSecond));

/** @param {string} rfc3339 */
export const time = (rfc3339) => (Number.isNaN(Date.parse(rfc3339)) ? "?" : clock.format(new Date(rfc3339)));

/**
 * A length of time, in its largest unit.
 * @param {number} ms
 */
export function duration(ms) {
  const seconds = Math.max(Math.floor(ms / 1000), 0);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${Math.floor(seconds / 3600)} h` : plural(Math.floor(seconds / 86400), "day");
}

/**
 * A time, with its day unless that is today.
 * @param {string} rfc3339
 * @param {number} now
 */
export function moment(rfc3339, now) {
  const at = new Date(rfc3339);
  if (Number.isNaN(at.getTime())) return "?";
  return (at.toDateString() === new Date(now).toDateString() ? minute : dayAndMinute).format(at);
}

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
 * @param {number} most characters, escapes included
 */
export function visible(text, most = 300) {
  // Building a copy lets the text go. A slice would keep a whole 1 MiB payload alive.
  let start = "";
  for (const c of text) {
    const shown = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/u.test(c) ? escaped(c) : c;
    if (start.length + shown.length > most) return `${start}…`;
    start += shown;
  }
  return start;
}

/** @param {string} c */
const escaped = (c) =>
  ({ "\n": "\\n", "\r": "\\r", "\t": "\\t" })[c] ?? `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
