// The list of topics, and its filter.

import { field, h, part, render } from "../dom.js";
import { count, plural, rate, visible } from "../format.js";
import { alarm, code, empty, table } from "../widgets.js";
import { topicLink } from "./links.js";
import { Pager } from "./pager.js";

/** @import { Snapshot } from "./snapshot.js" */
/** @import { Topic } from "./topics.js" */

const maxTags = 8;

let redraw = () => {};
const pager = new Pager("topics-pager", 10, () => redraw(), "filter");

/** @type {(snapshot: Snapshot, open: string) => void} */
export function drawTopicList(snapshot, open) {
  redraw = () => drawTopicList(snapshot, open);
  const wanted = field("filter").value.trim().toLowerCase();
  const topics = pager.cut(
    snapshot.topics.filter((t) => [t.label, ...t.tags].some((text) => text.toLowerCase().includes(wanted))),
  );
  const late = new Set(snapshot.late.map(({ topic }) => topic));
  /** @param {Topic} t */
  const name = (t) => [
    topicLink(t.label, t.label === open),
    h(
      "div",
      { class: "note" },
      t.status?.role ?? "heard of",
      t.status?.unloaded && ", idle on disk",
      t.private && ", private",
      !!t.status?.values?.keys && `, ${plural(t.status.values.keys, "value")}`,
      t.tags.slice(0, maxTags).map((tag) => h("span", { class: "tag" }, visible(tag))),
    ),
  ];
  /** @param {Topic} t */
  const lag = ({ status }) => alarm(status?.lag ?? 0, status && late.has(status) ? "warn" : "quiet");
  /** @param {Topic} t */
  const publishers = (t) => (t.status?.unloaded && !t.publishers.length ? "–" : count(t.publishers.length));
  render(
    part("topics-note"),
    !wanted && snapshot.partial && "The node has more topics than these. The filter searches them all.",
  );
  const none = wanted
    ? empty("No topic matches", "Clear the filter, or press Enter to watch for a topic of that name.")
    : empty("No topics yet", "Publish from this page, or run ", code("hearsay pub chat hello"));
  render(
    part("topics"),
    topics.length
      ? table(topics, (t) => t.label, [
          { title: "Topic", cell: name },
          { title: "Publishers", numeric: true, cell: publishers },
          { title: "Events/s", numeric: true, cell: (t) => rate(t.rate) },
          { title: "Lag", numeric: true, cell: lag },
        ])
      : none,
  );
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  field("filter").focus();
});
