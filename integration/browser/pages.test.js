// The dashboard and the playground, as a user meets them. One binary and one browser serve all.

import { after, before, describe } from "node:test";
import { dashboardTests } from "./dashboard.js";
import { Harness } from "./harness.js";
import { playgroundTests } from "./playground.js";

describe("pages", () => {
  const harness = new Harness();
  before(() => harness.start());
  after(() => harness.stop());
  dashboardTests(harness);
  playgroundTests(harness);
});
