// Holds one pattern's runs against the targets.

const RATIO_MIN = 15;
const BYTES_MAX = 3;
const ERROR_MAX_STEPS = 1;
const VISIBLE_SPREAD_MAX = 0.01;

/** @typedef {ReturnType<typeof judge>} Verdict */

/**
 * @param {string} pattern
 * @param {import("./engines.js").Runs} runs
 */
export function judge(pattern, { ours, peers }) {
  const fastest = peers.reduce((a, b) => (a.cpu_ms_per_tick <= b.cpu_ms_per_tick ? a : b));
  const ratio = fastest.cpu_ms_per_tick / ours.cpu_ms_per_tick;
  const leastWithoutSearchMs = Math.min(...peers.map((peer) => peer.cpu_ms_per_tick_without_search));
  const ratio_without_peer_search = leastWithoutSearchMs / ours.cpu_ms_per_tick;
  const runs = [ours, ...peers];
  const visible = runs.map((run) => run.visible_mean);

  const failures = [];
  if (Math.max(...visible) > Math.min(...visible) * (1 + VISIBLE_SPREAD_MAX)) {
    failures.push(`the engines differ by over ${VISIBLE_SPREAD_MAX * 100}% on how many players are in view`);
  }
  if (ours.cpu_ms_per_tick <= 0) failures.push("cellmesh measured no CPU time");
  if (ratio < RATIO_MIN) failures.push(`the CPU ratio is under ${RATIO_MIN}`);
  if (ours.bytes_per_visible > BYTES_MAX) failures.push(`cellmesh sends over ${BYTES_MAX} bytes per visible`);
  if (ours.error_max_steps > ERROR_MAX_STEPS) failures.push(`cellmesh errs by over ${ERROR_MAX_STEPS} step`);
  return { pattern, runs, fastest_peer: fastest.engine, ratio, ratio_without_peer_search, failures };
}
