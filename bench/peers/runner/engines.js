// Runs each engine on a trace, one after another so that none slows the next.

import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { STEP_M, workload } from "../workload.js";

/** @typedef {import("../workload.js").Figures & { engine: string }} Run */
/** @typedef {{ ours: Run, peers: Required<Run>[] }} Runs */

/** A shared machine's speed drifts, so the two engines that decide the ratio take turns this often. */
const ROUNDS = 5;
const KEYS = ["cpu_ms_per_tick", "ns_per_visible", "bytes_per_visible", "visible_mean", "error_max_steps"];
const PEER_KEYS = [...KEYS, "cpu_ms_per_tick_without_search"];

/** @param {string} path from bench/peers */
export const locate = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** @type {(trace: string, cellmesh: string) => Runs} */
export const runEngines = (trace, cellmesh) => {
  const view = ["--range", String(workload.range_m), "--step", String(STEP_M)];
  const rounds = Array.from({ length: ROUNDS }, () => ({
    ours: run("cellmesh", cellmesh, ["bench", "stream", "--trace", trace, ...view, "--json"], KEYS),
    colyseus: run("@colyseus/schema", process.execPath, [locate("colyseus/main.js"), trace], PEER_KEYS),
  }));
  return {
    ours: median(rounds.map((round) => round.ours)),
    peers: [
      median(rounds.map((round) => round.colyseus)),
      run("bevy_replicon", locate("replicon/target/release/peer-replicon"), [trace], PEER_KEYS),
    ],
  };
};

/** @type {(runs: Required<Run>[]) => Required<Run>} */
const median = (runs) => {
  const middle = runs.sort((a, b) => a.cpu_ms_per_tick - b.cpu_ms_per_tick)[runs.length >> 1];
  if (!middle) throw new Error("there were no rounds");
  return middle;
};

/**
 * @param {string} engine
 * @param {string} program
 * @param {string[]} args
 * @param {string[]} keys the figures that it must print
 */
const run = (engine, program, args, keys) => {
  console.error(`  ${engine}`);
  const child = spawnSync(program, args, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
  if (child.error) throw new Error(`cannot run ${engine}: ${child.error.message}`);
  if (child.status !== 0) throw new Error(`${engine} failed with ${child.signal ?? `status ${child.status}`}`);
  let figures;
  try {
    figures = JSON.parse(child.stdout);
  } catch {
    throw new Error(`${engine} printed something other than JSON: ${child.stdout.trim().slice(0, 200)}`);
  }
  const missing = keys.filter((key) => !Number.isFinite(figures?.[key]) || figures[key] < 0);
  if (missing.length > 0) throw new Error(`${engine} printed no valid figure for ${missing.join(", ")}`);
  return { ...figures, engine };
};
