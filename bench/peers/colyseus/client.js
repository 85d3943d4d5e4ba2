// The package's own decoder, whose picture is held against the trace.

import assert from "node:assert/strict";
import { Decoder } from "@colyseus/schema";
import { STEP_M, workload } from "../workload.js";
import { State } from "./state.js";

/**
 * Not from the search, so that the check covers the search too.
 * @type {(metres: Float64Array, viewer: number, player: number) => boolean}
 */
const sees = (metres, viewer, player) => {
  const dx = metres[2 * viewer] - metres[2 * player];
  const dy = metres[2 * viewer + 1] - metres[2 * player + 1];
  return dx * dx + dy * dy <= workload.range_m * workload.range_m;
};

/**
 * Throws at the first wrong picture.
 * @param {number} client
 * @param {Uint8Array[]} patches one for each period
 * @param {import("./trace.js").Period[]} periods
 * @returns {number} the largest error on an axis, in steps
 */
export function checkClient(client, patches, periods) {
  const decoder = new Decoder(new State());
  let errorMaxSteps = 0;
  periods.forEach(({ metres, steps }, index) => {
    decoder.decode(patches[index]);
    for (let player = 0; player < steps.length / 2; player++) {
      const wrong = `client ${client} is wrong in period ${index}: player ${player} is`;
      const shown = decoder.state.players.get(String(player));
      assert(Boolean(shown) === sees(metres, client, player), `${wrong} ${shown ? "extra" : "missing"}`);
      if (!shown) continue;
      [shown.x, shown.y].forEach((value, axis) => {
        assert(value === steps[2 * player + axis], `${wrong} misplaced`);
        errorMaxSteps = Math.max(errorMaxSteps, Math.abs(value - metres[2 * player + axis] / STEP_M));
      });
    }
  });
  return errorMaxSteps;
}
