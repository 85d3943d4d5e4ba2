// Reads a trace before anything is timed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { STEP_M, workload } from "../workload.js";

/**
 * Typed arrays, so that the engine's garbage collections have none of this to walk.
 * @typedef {object} Period
 * @property {Float64Array} metres x and y of each player in turn
 * @property {Uint16Array} steps the same, quantized
 */

/** @param {string} path */
export function readTrace(path) {
  /** @type {number[][]} */
  const frames = [];
  for (const row of readFileSync(path, "utf8").trimEnd().split("\n").slice(1)) {
    const [time, id, x, y] = row.split(",").map(Number);
    const frame = (frames[Math.round(time * workload.rate_hz)] ??= []);
    assert(frame.length === 2 * id, `rows out of order at ${time} s`);
    assert(Math.min(x, y) >= 0 && Math.max(x, y) <= workload.side_m, `off the map at ${time} s`);
    frame.push(x, y);
  }
  const players = (frames[0]?.length ?? 0) / 2;
  /** @type {Period[]} */
  const periods = Array.from(frames, (frame) => {
    assert(frame?.length === 2 * players, "a period lacks a player");
    return { metres: Float64Array.from(frame), steps: Uint16Array.from(frame, (at) => Math.round(at / STEP_M)) };
  });
  return { players, periods };
}
