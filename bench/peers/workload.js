import { readFileSync } from "node:fs";

/** @type {typeof import("./workload.json")} */
export const workload = JSON.parse(readFileSync(new URL("workload.json", import.meta.url), "utf8"));

/** The side of the map takes all of 16 bits. */
export const STEP_M = workload.side_m / 0xffff;

/**
 * What every engine prints. A "visible" is one player in one client's view for one period.
 * @typedef {object} Figures
 * @property {number} cpu_ms_per_tick with the neighbour search
 * @property {number} [cpu_ms_per_tick_without_search] from the peers only
 * @property {number} ns_per_visible with the neighbour search
 * @property {number} bytes_per_visible
 * @property {number} visible_mean
 * @property {number} error_max_steps
 */
