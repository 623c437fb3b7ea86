// Runs the real binary and a real browser, and stops both when a test ends.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const run = promisify(execFile);
const patienceMs = 30_000;

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env.PATH.split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(found, "there is no chromium on PATH; install it, or set CHROMIUM to a browser's path");
  return found;
}

/** Waits until check stops throwing, and returns what it returns. */
export async function eventually(check) {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await pause(50);
  }
}

/** Waits until the text of an element matches. */
export const shows = (locator, pattern) => eventually(async () => assert.match(await locator.innerText(), pattern));

export class Harness {
  async start() {
    this.scratch = await mkdtemp(join(tmpdir(), "hearsay-browser-"));
    this.binary = process.env.HEARSAY_BINARY ?? join(this.scratch, "hearsay");
    if (!process.env.HEARSAY_BINARY) {
      const cwd = fileURLToPath(new URL("../..", import.meta.url));
      await run("go", ["build", "-o", this.binary, "./cmd/hearsay"], { cwd });
    }
    const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
    this.browser = await chromium.launch({ executablePath: findChromium(), args });
  }

  async stop() {
    await this.browser?.close();
    await rm(this.scratch, { recursive: true, force: true });
  }

  directory() {
    return mkdtemp(join(this.scratch, "d"));
  }

  /** Runs a command to its end, and returns what it printed. */
  async command(...args) {
    return (await run(this.binary, args, { timeout: patienceMs })).stdout;
  }

  /** Starts a command that serves a page, and waits until it is ready. */
  async serve(t, args, env = {}, program = this.binary) {
    const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    const closed = once(child, "close");
    const stop = async () => {
      child.kill("SIGINT");
      child.kill("SIGCONT"); // in case the test has frozen it
      return (await closed)[0];
    };
    t.after(stop);
    const printed = [];
    createInterface(child.stdout).on("line", (line) => printed.push(line));
    let said = "";
    await new Promise((resolve, reject) => {
      createInterface(child.stderr).on("line", (line) => {
        said += `${line}\n`;
        if (line === "ready") resolve();
      });
      closed.then(() => reject(new Error(`hearsay ${args.join(" ")} ended:\n${said}`)));
    });
    if (!args.includes("--leaf")) await eventually(() => assert.ok(printed.length)); // a leaf has no address
    return {
      link: said.match(/(?:dashboard|playground) at (http:[^\s;]+)/)[1],
      printed,
      stop,
      signal: (name) => child.kill(name),
    };
  }

  /** Starts a node. Its api function calls the HTTP API with the token from its data directory. */
  async node(t, { name, dir, http = "127.0.0.1:0", flags = [] } = {}) {
    const home = dir ?? (await this.directory());
    const node = await this.serve(t, [
      "node",
      "--dir",
      home,
      "--http",
      http,
      ...(name ? ["--name", name] : []),
      ...flags,
    ]);
    const { origin, host } = new URL(node.link);
    const token = (await readFile(join(home, "http-token"), "utf8")).trim();
    const headers = { Authorization: `Bearer ${token}` };
    const api = async (path, query, body, method = body === undefined ? "GET" : "POST") => {
      const url = `${origin}/v1/${path}?${new URLSearchParams(query)}`;
      const response = await fetch(url, { method, headers, body });
      const answer = await response.json();
      assert.ok(response.ok, answer.error?.message);
      return answer;
    };
    const metrics = async () => (await fetch(`${origin}/v1/metrics`, { headers })).text();
    return {
      ...node,
      link: `${node.link}#token=${token}`,
      dir: home,
      origin,
      host,
      addr: node.printed[0],
      api,
      headers,
      metrics,
    };
  }

  /** Opens a page. The test fails if its script throws, breaks the policy, or asks anything of another host. */
  async page(t, link, options = {}) {
    const context = await this.browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
    context.setDefaultTimeout(patienceMs);
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    context.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && faults.push(request.url()));
    t.after(async () => {
      await context.close();
      if (faults.length) process.exitCode = 1; // Node 20 can overlook a hook that fails
      assert.deepEqual(faults, []);
    });
    const page = await context.newPage();
    await page.goto(link);
    return page;
  }
}

/**
 * Serves an empty page, and returns its origin.
 * @param {import("node:test").TestContext} t
 */
export async function site(t) {
  const server = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<!doctype html>"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
