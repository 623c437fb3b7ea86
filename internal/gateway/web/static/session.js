// Signing in, calling the API, and telling the user when either fails.

import { field, h, part, render } from "./dom.js";
import { badge } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const tokenKey = "hearsay-token";
const patienceMs = 10_000;
const signedOutEveryMs = 2000;
let token = "";
let wasLive = false;
let clockOffset = 0;

/** Returns the time by the node's clock, to about a second. The browser's may be far from it. */
export const nodeTime = () => Date.now() + clockOffset;

/** An answer that says no. Any other error means that there was no answer. */
export class Refusal extends Error {
  /** @param {{code: string, message: string}} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/**
 * Returns the response to a request that succeeded.
 * @param {string} path under v1/
 * @param {Record<string, string>} query
 * @param {RequestInit} init
 */
export async function request(path, query = {}, init = {}) {
  const headers = { ...init.headers, Authorization: `Bearer ${token}` };
  const response = await fetch(`v1/${path}?${new URLSearchParams(query)}`, { ...init, headers }).catch(() => {
    throw new Error("there was no answer; check that Hearsay is still running, and try again");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined);
  throw body?.error ? new Refusal(body.error) : new Error(`HTTP ${response.status}; check any proxy on the way`);
}

/** @type {(path: string, query?: Record<string, string>) => Promise<any>} */
export const get = async (path, query) => {
  const response = await request(path, query, { signal: AbortSignal.timeout(patienceMs) });
  const offset = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now();
  if (Math.abs(offset - clockOffset) > 2000) clockOffset = offset; // less is the header's rounding
  return response.json();
};

/** @type {(path: string, query: Record<string, string>) => Promise<unknown>} */
export const remove = (path, query) => request(path, query, { method: "DELETE" });

/** @type {(path: string, query: Record<string, string>, body?: string) => Promise<any>} */
export const post = async (path, query, body) => (await request(path, query, { method: "POST", body })).json();

/** Takes the token from the link, and removes it so that it is neither shown nor bookmarked. */
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given !== null) history.replaceState(null, "", location.pathname + location.search);
  keepToken(given);
}

/** @param {string | null} given or null for the one that this tab had */
function keepToken(given) {
  token = given ?? token;
  try {
    token = given ?? sessionStorage.getItem(tokenKey) ?? token;
    sessionStorage.setItem(tokenKey, token);
  } catch {
    // Storage is blocked, so a reload will ask again.
  }
  token = token.replace(/[^!-~]/g, ""); // a header can hold nothing else
}

/**
 * Keeps the page fresh, and shows whether it is. One refresh ends before the next begins, and
 * none runs in a hidden tab.
 * @param {() => Promise<void>} refresh
 * @param {() => number} everyMs
 * @param {() => Child[]} remedy says what to do when nothing answers
 * @returns {() => void} a function that refreshes at once
 */
export function keepFresh(refresh, everyMs, remedy) {
  let wake = () => {};
  let wanted = false;
  const now = () => {
    wanted = true;
    wake();
  };
  takeToken();
  addEventListener("hashchange", () => {
    takeToken();
    now();
  });
  document.addEventListener("visibilitychange", now);
  part("sign-in-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = field("token").value;
    keepToken(new URLSearchParams(text.split("#")[1]).get("token") ?? text);
    field("token").value = "";
    wasLive = false;
    render(part("sign-in-result"));
    now();
  });

  (async () => {
    for (;;) {
      wanted = false;
      const signedIn = await attempt(refresh, remedy);
      if (wanted) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        // A refused token is tried again: another node may have this address only for a while.
        if (token && !document.hidden) setTimeout(resolve, signedIn ? everyMs() : signedOutEveryMs);
      });
    }
  })();
  return now;
}

/**
 * @param {() => Promise<void>} refresh
 * @param {() => Child[]} remedy
 */
async function attempt(refresh, remedy) {
  try {
    if (!token) throw new Refusal({ code: "unauthorized", message: "" });
    await refresh();
    wasLive = true;
    show("live", badge("good", "Live"));
  } catch (error) {
    if (error instanceof Refusal && ["out_of_scope", "token_expired"].includes(error.code)) {
      keepToken(""); // or each try would count against it
      show("signed-out", badge("quiet", "Signed out"));
      render(part("sign-in-result"), "That is a client's token. This page shows the whole node, and needs http-token.");
      return false;
    }
    if (error instanceof Refusal && error.code === "unauthorized") {
      const replaced = "It was changed, or another node has taken this address. ";
      const trouble = [h("strong", {}, "The token no longer works. "), replaced, ...remedy()];
      show("signed-out", badge("quiet", "Signed out"), wasLive ? trouble : []);
      render(part("sign-in-result"), !wasLive && token && "That token was not accepted. Use the latest link or token.");
      return false;
    }
    const why = error instanceof Refusal ? [`The answer was: ${error.message}.`] : remedy();
    const stale = "This page keeps trying, and shows what it last saw. ";
    show("lost", badge("bad", "Disconnected"), [h("strong", {}, "Disconnected. "), stale, ...why]);
  }
  return true;
}

/**
 * @param {string} state
 * @param {HTMLElement} light
 * @param {Child[]} trouble
 */
function show(state, light, trouble = []) {
  const signingIn = state === "signed-out" && document.body.dataset.state !== state;
  document.body.dataset.state = state;
  if (signingIn) field("token").focus();
  render(part("connection"), light);
  render(part("trouble"), ...trouble);
}
