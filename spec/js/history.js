// The export file: ../conventions.md#the-export-file.

import { readAdvert, stands } from "./adverts.js";
import { ABSENT, hex } from "./encoding.js";
import { fromText, trim } from "./identities.js";
import { SEALED } from "./messages.js";
import { Ceiling, check, MaxPublishers, under } from "./rules.js";
import { checkHead, readRun } from "./runs.js";
import { checkProof, readPut } from "./values.js";

/** @import { Fields } from "./encoding.js" */

const TYPES = ["advert", "run", "gap", "value", "covered"];

/** @param {string} text */
export function readHistory(text) {
  const texts = text.split("\n").map((line) => trim(line.replace(/^\ufeff/, "")));
  const lines = texts.filter(Boolean).map((line) => under("history.lines", () => readLine(line)));
  const [header, end] = [lines.shift(), lines.pop()];
  check("history.lines", header?.type === "header" && header.format === "hearsay-history");
  check("history.lines", header.version === 1n || header.version === 2n);
  check("history.lines", end?.type === "end" && lines.every(({ type }) => TYPES.includes(type)));

  const { topic } = header;
  check("history.lines", topic.length > 0);
  const totals = { runs: 0n, events: 0n, missing: 0n };
  /** @type {Map<string, import("./adverts.js").Advert>} */
  const adverts = new Map();
  /** @type {Map<string, bigint>} */
  const tops = new Map();
  /** @type {Map<string, Buffer>} the ID of each run's last event, by publisher and seq */
  const lastIDs = new Map();

  const [values, covered] = ["value", "covered"].map((wanted) => lines.filter(({ type }) => type === wanted));
  checkTable(topic, values, covered);

  for (const line of lines) {
    if (line.type === "value" || line.type === "covered") continue;
    const { publisher, first, last, data } = line;
    const key = hex(publisher);
    const [advert, top] = [adverts.get(key), tops.get(key) ?? 0n];
    if (line.type === "advert") {
      const added = readAdvert(data);
      check("history.labels", added.kind === "topic" && added.topic.equals(topic) && added.publisher.equals(publisher));
      check("history.advert", !advert);
      adverts.set(key, added);
      continue;
    }
    if (line.type === "run") {
      const { head, events, ...run } = readRun(data);
      check("history.labels", run.topic.equals(topic) && line.topic.equals(topic));
      check("history.labels", head.publisher.equals(publisher) && run.first === first && head.seq === last);
      check("history.advert", advert && stands(advert, first));
      check("history.order", first > top);
      for (const dep of events[0].deps) {
        check("history.order", dep.seq <= (tops.get(hex(dep.publisher)) ?? 0n));
        const id = lastIDs.get(`${hex(dep.publisher)} ${dep.seq}`);
        check("history.fork", !id || dep.id.length === 0 || dep.id.equals(id));
      }
      lastIDs.set(`${key} ${last}`, head.id);
      totals.runs++;
      totals.events += BigInt(events.length);
    } else {
      check("history.gap", first === top + 1n && last >= first && last <= Ceiling);
      if (line.head) {
        const head = checkHead(topic, { ...line.head, last: { ...line.head, publisher } });
        check("history.gap", advert && head.seq >= last);
      }
      totals.missing += last - top;
    }
    tops.set(key, last);
  }
  check("history.end", end.runs === totals.runs && end.events === totals.events);
  check("history.end", end.values === BigInt(values.length));
  return { topic, ...totals, values: end.values };
}

/** @param {Buffer} topic @param {Fields[]} values @param {Fields[]} covered the lines of those types */
function checkTable(topic, values, covered) {
  for (const { publisher, first, data, grant } of values) {
    const { message, ...event } = checkProof(topic, { event: data, grant });
    check("history.labels", event.publisher.equals(publisher) && event.seq === first);
    if (message.protocol.name !== SEALED) readPut(message.attributes);
  }
  for (const { first, last } of covered) check("history.covered", 1n <= first && first <= last && last <= Ceiling);
  check("history.covered", new Set(covered.map(({ publisher }) => hex(publisher))).size <= MaxPublishers);
}

const NUMBERS = ["version", "first", "last", "runs", "events", "values"];

/** Matches each string and number of a JSON text. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Decodes the members of a line, and throws if one has the wrong form. @param {string} text @returns {Fields} */
function readLine(text) {
  const { type, format, topic, publisher, data, grant, head } = JSON.parse(text);
  // JSON.parse rounds above 2^53, so the numbers come from a second parse, in which each is ["its digits"].
  const exact = JSON.parse(text.replace(TOKEN, (token) => (token[0] === '"' ? token : `["${token}"]`)));
  return {
    type,
    format,
    ...Object.fromEntries(NUMBERS.map((name) => [name, integer(exact[name])])),
    topic: topic ? fromText("topic", topic) : ABSENT,
    publisher: publisher ? fromText("engine", publisher) : ABSENT,
    data: binary("base64", data),
    grant: binary("base64", grant),
    head: head && {
      seq: integer(exact.head.seq),
      id: binary("hex", head.id),
      time: BigInt(head.time ?? 0),
      root: binary("hex", head.root),
      sig: binary("base64", head.sig),
    },
  };
}

/** @param {unknown} wrapped */
function integer(wrapped = ["0"]) {
  check("history.lines", Array.isArray(wrapped) && typeof wrapped[0] === "string" && /^\d+$/.test(wrapped[0]));
  return BigInt(wrapped[0]);
}

/** @param {"hex" | "base64"} encoding */
function binary(encoding, text = "") {
  const bytes = Buffer.from(text, encoding);
  check("history.lines", bytes.toString(encoding) === (encoding === "hex" ? text.toLowerCase() : text));
  return bytes;
}
