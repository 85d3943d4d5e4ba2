// The picture check passes a sound server, and names each kind of fault planted in one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { STEP_M } from "../workload.js";
import { checkClient } from "./client.js";
import { Search } from "./search.js";
import { Server } from "./server.js";

/** @typedef {(steps: Uint16Array, search: Search) => void} Fault */

// Player 1 enters the view of player 0, moves within it, and leaves.
const PERIODS = [150, 90, 80, 150].map((x) => {
  const metres = Float64Array.of(0, 0, x, 0);
  return { metres, steps: Uint16Array.from(metres, (at) => Math.round(at / STEP_M)) };
});

/** @type {(faultyPeriod?: number, fault?: Fault) => number} */
const streamAndCheck = (faultyPeriod, fault) => {
  const search = new Search(2);
  const server = new Server(2);
  /** @type {Uint8Array[]} */
  const patches = [];
  PERIODS.forEach((period, index) => {
    const steps = period.steps.slice();
    search.update(period.metres);
    if (index === faultyPeriod) fault?.(steps, search);
    server.tick(steps, search, (client, patch) => client === 0 && patches.push(patch));
  });
  return checkClient(0, patches, PERIODS);
};

test("a sound server errs only by rounding", () => {
  const errorSteps = streamAndCheck();
  assert(errorSteps > 0 && errorSteps <= 0.5);
});

test("a lost entry is found", () => {
  assert.throws(() => streamAndCheck(1, (_, { enters }) => (enters.count = 0)), /period 1: player 1 is missing/);
});

test("an error of one step is found", () => {
  assert.throws(() => streamAndCheck(2, (steps) => steps[2]++), /period 2: player 1 is misplaced/);
});

test("a lost exit is found", () => {
  assert.throws(() => streamAndCheck(3, (_, { leaves }) => (leaves.count = 0)), /period 3: player 1 is extra/);
});
