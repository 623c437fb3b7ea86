import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { checkVectors } from "./vectors.js";

const vectors = join(import.meta.dirname, "../vectors");

test("every vector gets its verdict, and its values or its rule", (t) => {
  const { passed, failures } = checkVectors(vectors);
  assert.deepEqual(failures, []);
  t.diagnostic(`${passed} vectors`);
});

test("the checker reports each kind of damage to the vectors", (t) => {
  const directory = mkdtempSync(join(tmpdir(), "vectors"));
  t.after(() => rmSync(directory, { recursive: true }));
  cpSync(vectors, directory, { recursive: true });
  const write = (file, list) => writeFileSync(join(directory, file), JSON.stringify(list));

  const runs = JSON.parse(readFileSync(join(vectors, "runs.json"), "utf8"));
  const valid = runs.find(({ verdict }) => verdict === "valid");
  const forged = runs.find(({ rule }) => rule === "signature");
  const later = runs.find(({ verdict }) => verdict === "later");
  write("runs.json", [
    { ...valid, name: "another root", out: { ...valid.out, head: { ...valid.out.head, root: "00".repeat(32) } } },
    { ...valid, name: "no values", out: {} },
    { ...valid, name: "a forgery called valid", in: forged.in },
    { ...forged, name: "a valid run called forged", in: valid.in },
    { ...forged, name: "another rule", rule: "run.count" },
    { ...later, name: "another verdict", verdict: "invalid" },
    { ...forged, name: "a crash", in: {} },
  ]);
  write("heads.json", []);
  write("new.json", [valid]);
  writeFileSync(join(directory, "p2p.json"), "");
  rmSync(join(directory, "forks.json"));

  const reported = checkVectors(directory).failures.map((failure) => failure.split(": got ")[0]);
  assert.deepEqual(reported.sort(), [
    "forks.json: missing",
    "heads.json: no vectors",
    "new.json: no reader for this file",
    "p2p.json: no vectors",
    "runs.json: a crash",
    "runs.json: a forgery called valid",
    "runs.json: a valid run called forged",
    "runs.json: another root",
    "runs.json: another rule",
    "runs.json: another verdict",
    "runs.json: no values",
  ]);
});
