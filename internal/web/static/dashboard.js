// The dashboard of one node. It uses the public HTTP API and nothing else.

import { causalGraph } from "./causal.js";
import { field, h, onActions, onSubmit, part, render } from "./dom.js";
import { count, short, time } from "./format.js";
import * as panels from "./panels.js";
import { get, keepFresh, post } from "./session.js";
import { Tail } from "./tail.js";
import { joinTopics, Rates } from "./topics.js";
import { badge, code, empty, id } from "./widgets.js";

/** @import { Status } from "./schema.js" */
/** @import { Topic } from "./topics.js" */

const pageSize = 10;
const colours = 8;
const drawEveryMs = 100;

const rates = new Rates();
/** @type {Status | undefined} */
let status;
/** @type {Topic[]} */
let topics = [];
/** @type {number[]} */
let rateHistory = [];
let page = 0;
/** @type {Tail | undefined} */
let tail;
let drawDue = false;
/** @type {Map<string, number>} the colour of each publisher on the open topic */
const colourOf = new Map();

async function refresh() {
  const [now, advertised] = await Promise.all([get("status"), get("topics")]);
  status = /** @type {Status} */ (now);
  rates.add(status);
  topics = joinTopics(status, advertised.topics, rates);
  rateHistory = [...rateHistory, panels.sum(topics, (t) => t.rate)].slice(-panels.historyLength);
  document.title = `${short(status.id)} · Hearsay`;
  render(part("node"), "node ", id(status.id));
  render(part("warnings"), panels.warnings(status));
  render(part("summary"), panels.summary(status, topics, rateHistory));
  render(part("peers"), ...panels.peers(status));
  render(part("subscriptions"), ...panels.subscriptions(status));
  render(part("findings"), ...panels.gapsAndForks(topics));
  drawTopics();
  const linked = new URLSearchParams(location.search).get("topic");
  if (linked && !tail) open(linked);
  drawTailSoon();
}

function drawTopics() {
  const typed = field("filter").value.trim();
  const wanted = typed.toLowerCase();
  const found = topics.filter((t) => [t.label, ...t.tags].some((text) => text.toLowerCase().includes(wanted)));
  page = Math.max(Math.min(page, Math.ceil(found.length / pageSize) - 1), 0);
  const first = page * pageSize;
  const shown = found.slice(first, first + pageSize);
  const none = typed
    ? empty("No topic matches", "Clear the filter, or press Enter to watch for a topic of that name.")
    : empty("No topics yet", "Publish from this page, or run ", code("hearsay pub chat hello"));
  render(part("topics"), shown.length ? panels.topicTable(shown, tail?.topic ?? "") : none);
  part("pager").hidden = found.length <= pageSize;
  part("page").textContent = `${count(first + 1)}–${count(first + shown.length)} of ${count(found.length)}`;
  part("previous").ariaDisabled = String(page === 0);
  part("next").ariaDisabled = String(first + pageSize >= found.length);
}

/** @param {string} topic or nothing, to close the one that is open */
function open(topic) {
  tail?.close();
  tail = topic ? new Tail(topic.normalize(), field("from").value, drawTailSoon) : undefined;
  colourOf.clear();
  history.replaceState(null, "", topic ? `?${new URLSearchParams({ topic })}` : location.pathname);
  if (topic) field("publish-topic").value = topic;
  drawTopics();
  drawTail();
}

/** @param {string} publisher */
function describe(publisher) {
  if (publisher === status?.publisher) return { label: "this node", colour: "c0" };
  if (colourOf.size > 1000) colourOf.clear();
  if (!colourOf.has(publisher)) colourOf.set(publisher, 1 + (colourOf.size % (colours - 1)));
  return { label: short(publisher), colour: `c${colourOf.get(publisher)}` };
}

/** @param {string} publisher */
function publisherName(publisher) {
  const { label, colour } = describe(publisher);
  return h("code", { class: `publisher ${colour}`, title: publisher }, label);
}

function drawTailSoon() {
  if (drawDue) return;
  drawDue = true;
  setTimeout(() => {
    drawDue = false;
    drawTail();
  }, drawEveryMs);
}

function drawTail() {
  part("watch").hidden = !tail;
  part("watch-tools").hidden = !tail;
  part("watch-hint").hidden = !!tail;
  part("watch-title").textContent = tail ? panels.topicName(tail.topic) : "Live tail";
  part("tail-state").hidden = !tail;
  if (!tail) return;
  const { topic, rows, state, paused, problem } = tail;
  const lights = {
    live: badge("good", "Following"),
    connecting: badge("warn", "Connecting"),
    ended: badge("bad", "Ended"),
  };
  render(part("tail-state"), paused ? badge("quiet", "Paused") : lights[state]);
  render(part("tail-problem"), problem && `Cannot follow this topic: ${problem}.`);
  part("pause").textContent = paused ? "Resume" : "Pause";
  const known = topics.find((t) => t.label === topic);
  render(part("facts"), panels.topicFacts(known, publisherName));
  if (paused) return;

  const events = rows.filter((row) => row.kind === "event");
  const sealed = events.filter((event) => event.seq > 0); // a local message has no place in the order
  const graph = part("graph");
  render(graph, sealed.length > 0 && causalGraph(sealed, graph.clientWidth, describe));
  part("graph-section").classList.toggle("idle", !sealed.length);
  const lines = rows
    .toReversed()
    .map((row) =>
      row.kind === "event"
        ? h(
            "li",
            { "data-key": row.key },
            h("time", { datetime: row.time }, time(row.time)),
            publisherName(row.publisher),
            h("span", { class: "seq" }, row.seq ? `#${row.seq}` : "local"),
            h("bdi", { class: row.text ? "payload" : "payload quiet" }, row.text || "(empty)"),
          )
        : h("li", { "data-key": row.key, class: `notice ${row.kind}` }, row.text),
    );
  const nothing = empty("No events yet", "Publish one below, or look further back with the menu above.");
  render(part("tail"), lines.length ? h("ol", {}, lines) : !problem && nothing);
}

/** @param {number} by */
function turn(by) {
  page += by;
  drawTopics();
}

onActions({
  select({ topic = "" }) {
    open(topic);
    part("watch-card").scrollIntoView({ block: "nearest" });
  },
  close() {
    open("");
    field("filter").focus();
  },
  pause() {
    if (tail) tail.paused = !tail.paused;
    drawTail();
  },
  previous: () => turn(-1),
  next: () => turn(1),
});
field("filter").addEventListener("input", () => turn(-page));
field("filter").addEventListener("keydown", ({ key }) => {
  const typed = field("filter").value.trim();
  if (key === "Enter" && typed) open(typed);
});
field("from").addEventListener("change", () => open(tail?.topic ?? ""));
addEventListener("resize", drawTailSoon);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  field("filter").focus();
});
onSubmit("publish", async () => {
  const message = field("message").value;
  const receipt = await post("publish", { topic: field("publish-topic").value.trim() }, message);
  if (field("message").value === message) field("message").value = "";
  if (tail?.topic !== receipt.topic) open(receipt.topic);
  refreshNow();
  return `Published #${count(receipt.seq)} on ${panels.topicName(receipt.topic)}.`;
});

const refreshNow = keepFresh(refresh, 1000, () => [
  "The node does not answer. If it has stopped, start it again with ",
  code(`hearsay node --http ${location.host}`),
  ", or from its playground.",
]);
