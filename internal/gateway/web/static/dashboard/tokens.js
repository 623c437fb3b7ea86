// The list of the node's scoped tokens.

import { h, part, render } from "../dom.js";
import { moment, visible } from "../format.js";
import { get, nodeTime } from "../session.js";
import { alarm, badge, code, empty, rest, table } from "../widgets.js";

/** @import { Status, Token } from "./schema.js" */

const maxRows = 50;
/** The list can take a megabyte, so it is fetched when the counts change, and otherwise only this often. */
const refreshEveryMs = 10_000;
let fetched = { counts: "", at: 0 };

/** @param {Status} status */
export async function refreshTokens({ tokens }) {
  const counts = `${tokens.valid} ${tokens.expired} ${tokens.out_of_scope}`;
  if (counts === fetched.counts && Date.now() - fetched.at < refreshEveryMs) return;
  const all = tokens.valid + tokens.expired > 0 ? (await get("tokens")).tokens : [];
  fetched = { counts, at: Date.now() };
  render(part("tokens"), ...list(all));
}

/** @type {(verb: string, entries?: string[]) => HTMLElement | false} */
const may = (verb, entries = []) =>
  entries.length > 0 && h("div", {}, `${verb} `, code(visible(entries.join(", "), 200)));

/** @param {Token} t */
function state(t) {
  if (t.expired) return badge("warn", "Expired");
  return t.expires ? `until ${new Date(t.expires).toLocaleString()}` : "until revoked";
}

/** @param {Token[]} all */
function list(all) {
  if (!all.length) {
    return [
      empty("No tokens", "Give each client only what it needs: ", code("hearsay token create NAME --publish chat")),
    ];
  }
  const rows = all.length > maxRows ? all.toSorted((a, b) => b.refused - a.refused).slice(0, maxRows) : all;
  return [
    table(rows, (t) => t.name, [
      { title: "Token", cell: (t) => visible(t.name) },
      { title: "May", cell: (t) => [may("publish", t.publish), may("read", t.subscribe), may("work on", t.queues)] },
      { title: "Valid", cell: state },
      { title: "Last used", cell: (t) => (t.last_used ? moment(t.last_used, nodeTime()) : "–") },
      { title: "Refused", numeric: true, cell: (t) => alarm(t.refused, "warn") },
    ]),
    rest(all.length, maxRows, "token"),
  ];
}
