import assert from "node:assert/strict";
import { test } from "node:test";
import { judge } from "./verdict.js";

const COMMON = { ns_per_visible: 1, bytes_per_visible: 3, visible_mean: 100, error_max_steps: 1 };
const PEERS = [
  { ...COMMON, engine: "slow", cpu_ms_per_tick: 90, cpu_ms_per_tick_without_search: 89 },
  { ...COMMON, engine: "fast", cpu_ms_per_tick: 30, cpu_ms_per_tick_without_search: 28 },
];

/** @param {Partial<import("../workload.js").Figures>} change */
const judgeOurs = (change) =>
  judge("legs", { ours: { ...COMMON, engine: "cellmesh", cpu_ms_per_tick: 2, ...change }, peers: PEERS });

test("the ratio is judged against the fastest peer with its search", () => {
  const { fastest_peer, ratio, ratio_without_peer_search, failures } = judgeOurs({});
  assert.deepEqual([fastest_peer, ratio, ratio_without_peer_search, failures], ["fast", 15, 14, []]);
});

for (const [change, failure] of /** @type {const} */ ([
  [{ cpu_ms_per_tick: 2.01 }, /ratio is under/],
  [{ cpu_ms_per_tick: 0 }, /no CPU time/],
  [{ bytes_per_visible: 3.01 }, /bytes per visible/],
  [{ error_max_steps: 1.01 }, /errs by over/],
  [{ visible_mean: 98 }, /in view/],
])) {
  test(`${JSON.stringify(change)} fails`, () => assert.match(judgeOurs(change).failures.join(), failure));
}
