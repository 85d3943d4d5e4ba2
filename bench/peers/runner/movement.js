// Generates the traces. The same seed gives the same file.

import { workload } from "../workload.js";

/** @typedef {(low: number, high: number) => number} Uniform */
/** @typedef {{ x: number, y: number, heading: number, turnInS: number }} Walker */

const PERIOD_S = 1 / workload.rate_hz;
const SEED = 20_000_003;
const LEG_MIN_S = 1;
const LEG_MAX_S = 4;
const WEAVE_RAD = 0.2;

/**
 * Each moves a walker on by one period.
 * @type {Record<string, (walker: Walker, uniform: Uniform) => void>}
 */
export const PATTERNS = {
  legs(walker, uniform) {
    // A turn falls inside a period: turning on the beat would flatter an engine that predicts.
    let leftS = PERIOD_S;
    while (walker.turnInS < leftS) {
      advance(walker, walker.turnInS);
      leftS -= walker.turnInS;
      walker.heading = uniform(0, 2 * Math.PI);
      walker.turnInS = uniform(LEG_MIN_S, LEG_MAX_S);
    }
    advance(walker, leftS);
    walker.turnInS -= leftS;
  },
  weave(walker, uniform) {
    walker.heading += uniform(-WEAVE_RAD, WEAVE_RAD);
    advance(walker, PERIOD_S);
  },
};

/** @type {(walker: Walker, seconds: number) => void} */
const advance = (walker, seconds) => {
  const side = workload.side_m;
  const x = walker.x + Math.cos(walker.heading) * workload.speed_m_per_s * seconds;
  const y = walker.y + Math.sin(walker.heading) * workload.speed_m_per_s * seconds;
  if (x < 0 || x > side) walker.heading = Math.PI - walker.heading;
  if (y < 0 || y > side) walker.heading = -walker.heading;
  walker.x = Math.min(Math.abs(x), 2 * side - x);
  walker.y = Math.min(Math.abs(y), 2 * side - y);
};

/**
 * Marsaglia's xorshift, as Math.random takes no seed.
 * @type {(state: number) => Uniform}
 */
const seeded = (state) => (low, high) => {
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return low + ((high - low) * (state >>> 0)) / 2 ** 32;
};

/** @param {string} pattern */
export function traceCsv(pattern) {
  const uniform = seeded(SEED);
  const walkers = Array.from({ length: workload.players }, () => ({
    x: uniform(0, workload.side_m),
    y: uniform(0, workload.side_m),
    heading: uniform(0, 2 * Math.PI),
    turnInS: uniform(0, LEG_MAX_S),
  }));
  const rows = ["time,id,x,y\n"];
  for (let period = 0; period < workload.length_s * workload.rate_hz; period++) {
    walkers.forEach((walker, id) => {
      rows.push(`${period / workload.rate_hz},${id},${walker.x.toFixed(6)},${walker.y.toFixed(6)}\n`);
      PATTERNS[pattern](walker, uniform);
    });
  }
  return rows.join("");
}
