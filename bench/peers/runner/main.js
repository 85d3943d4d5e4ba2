// Compares cellmesh with its peers on each pattern, and fails if it misses a target.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { STEP_M, workload } from "../workload.js";
import { chart } from "./chart.js";
import { locate, runEngines } from "./engines.js";
import { PATTERNS, traceCsv } from "./movement.js";
import { table } from "./table.js";
import { judge } from "./verdict.js";

const USAGE = `usage: bench/peers/run [--json FILE] [--chart FILE] [--pattern ${Object.keys(PATTERNS).join("|")}]`;
const CELLMESH = process.env.CELLMESH_BINARY || locate("../../target/release/cellmesh");

/** @param {string} pattern */
function compare(pattern) {
  console.error(`Running ${pattern}`);
  const folder = mkdtempSync(join(tmpdir(), "cellmesh-peers-"));
  try {
    const trace = join(folder, `${pattern}.csv`);
    writeFileSync(trace, traceCsv(pattern));
    return judge(pattern, runEngines(trace, CELLMESH));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** @type {(path: string, content: string) => void} */
const save = (path, content) => {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  console.error(`Wrote ${path}`);
};

function main() {
  const { values: options } = parseArgs({
    options: {
      json: { type: "string", default: locate("results/peers.json") },
      chart: { type: "string", default: locate("results/peers.svg") },
      pattern: { type: "string", multiple: true, default: Object.keys(PATTERNS) },
      help: { type: "boolean", short: "h" },
    },
  });
  if (options.help) return console.log(USAGE);
  const unknown = options.pattern.find((pattern) => !Object.hasOwn(PATTERNS, pattern));
  if (unknown !== undefined) throw new Error(`there is no pattern "${unknown}"\n${USAGE}`);

  const verdicts = options.pattern.map(compare);
  console.log(table(verdicts));
  const machine = { cpu: cpus()[0]?.model, node: process.version };
  const results = { workload: { ...workload, step_m: STEP_M }, machine, patterns: verdicts };
  save(options.json, `${JSON.stringify(results, null, 2)}\n`);
  save(options.chart, chart(verdicts));
  if (verdicts.some(({ failures }) => failures.length > 0)) process.exitCode = 1;
}

try {
  main();
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 2;
}
