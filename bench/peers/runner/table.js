// The results as text.

import { workload } from "../workload.js";

export const SUBJECT =
  `${workload.players.toLocaleString("en")} players at ${workload.speed_m_per_s} m/s on a ${workload.side_m} m square, ` +
  `${workload.rate_hz} Hz, each seeing ${workload.range_m} m`;

const HEADINGS = ["CPU ms/tick", "without search", "ns/visible", "bytes/visible", "in view", "error, steps"];
const NOTES = [
  'A "visible" is one player in one view for one period.',
  "CPU ms/tick and ns/visible count the neighbour search, for every engine.",
];

/** @param {import("./verdict.js").Verdict} verdict */
export const ratios = ({ fastest_peer, ratio, ratio_without_peer_search }) =>
  `${fastest_peer} takes ${ratio.toFixed(1)} times cellmesh's CPU ` +
  `(${ratio_without_peer_search.toFixed(1)} without the peer's search)`;

/** @type {(name: string, cells: string[]) => string} */
const row = (name, cells) => name.padEnd(16) + cells.map((cell) => cell.padStart(16)).join("");

/** @param {import("./verdict.js").Verdict[]} verdicts */
export function table(verdicts) {
  const sections = verdicts.flatMap((verdict) => [
    "",
    row(verdict.pattern, HEADINGS),
    ...verdict.runs.map((run) =>
      row(run.engine, [
        run.cpu_ms_per_tick.toFixed(2),
        run.cpu_ms_per_tick_without_search?.toFixed(2) ?? "-",
        run.ns_per_visible.toFixed(1),
        run.bytes_per_visible.toFixed(2),
        run.visible_mean.toFixed(2),
        run.error_max_steps.toFixed(2),
      ]),
    ),
    `${ratios(verdict)}.`,
    ...verdict.failures.map((failure) => `FAILED: ${failure}`),
  ]);
  return [SUBJECT, ...sections, "", ...NOTES].join("\n");
}
