// Prints a topic's events, gaps and forks as JSON lines. See README.md.

import { isUtf8 } from "node:buffer";
import { randomBytes } from "node:crypto";
import { parseArgs } from "node:util";
import { hex } from "./encoding.js";
import { fromText, namedTopic, toText } from "./identities.js";
import { subscribe } from "./subscriber.js";

const USAGE = "usage: node sub.js [--network NAME] [--seed 64-HEX-DIGITS] [--verbose] MULTIADDR TOPIC";

/** A seq may be too large for a JavaScript number, so it is printed as a string. @param {object} line */
const print = (line) =>
  console.log(JSON.stringify(line, (_, value) => (typeof value === "bigint" ? `${value}` : value)));

/** @param {{ publisher: Buffer, seq: bigint, id: Buffer }} ref */
const refLine = ({ publisher, seq, id }) => ({ publisher: toText.engine(publisher), seq, id: hex(id) || undefined });

/** @param {bigint} time */
const rfc3339 = (time) =>
  new Date(Number(time / 1_000_000n)).toISOString().replace("Z", `${String(time % 1_000_000n).padStart(6, "0")}Z`);

/** @type {import("./log.js").Reader} */
const printer = {
  event: ({ head }, { seq, id, deps, seen, message: { body } }) =>
    print({
      ...refLine({ publisher: head.publisher, seq, id }),
      deps: deps.map(refLine),
      seen: seen.map(refLine),
      time: rfc3339(head.time),
      ...(isUtf8(body) ? { data: body.toString() } : { data_base64: body.toString("base64") }),
    }),
  gap: (gap) => print({ gap: { ...gap, publisher: gap.publisher && toText.engine(gap.publisher) } }),
  fork: (publisher, seq) => print({ fork: { publisher: toText.engine(publisher), seq } }),
};

try {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { network: { type: "string" }, seed: { type: "string" }, verbose: { type: "boolean" } },
  });
  const { network = "hearsay", seed = hex(randomBytes(32)), verbose = false } = values;
  const [address, name] = positionals;
  if (positionals.length !== 2 || !/^[0-9a-f]{64}$/i.test(seed)) throw new Error(USAGE);
  const topic = /^topic:/i.test(name) ? fromText("topic", name) : namedTopic(name.normalize("NFC")).topic;
  await subscribe({ address, network, topic, verbose, seed: Buffer.from(seed, "hex") }, printer, console.error);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
