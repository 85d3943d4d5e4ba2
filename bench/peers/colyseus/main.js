// Streams a trace through @colyseus/schema, and prints what that cost the server as one JSON object.

import assert from "node:assert/strict";
import { workload } from "../workload.js";
import { checkClient } from "./client.js";
import { Search } from "./search.js";
import { Server } from "./server.js";
import { readTrace } from "./trace.js";

assert(process.argv[2], "usage: node main.js TRACE");
const { players, periods } = readTrace(process.argv[2]);
const warmUp = workload.warm_up_s * workload.rate_hz;
assert(periods.length > warmUp, "the trace ends within the warm-up");

// Patches are decoded after the run, so that the server does not pay for the clients' garbage.
const stride = Math.ceil(players / workload.checked_clients);
/** @type {Uint8Array[][]} */
const kept = Array.from({ length: Math.ceil(players / stride) }, () => []);
let bytes = 0;

/** @type {(client: number, patch: Uint8Array) => void} */
const send = (client, patch) => {
  bytes += patch.length;
  if (client % stride === 0) kept[client / stride].push(patch);
};

const cpuNowMs = () => {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e3;
};

const search = new Search(players);
const server = new Server(players);
for (const { metres, steps } of periods.slice(0, warmUp)) {
  search.update(metres);
  server.tick(steps, search, send);
}

const timed = periods.slice(warmUp);
bytes = 0;
let visible = 0;
let searchMs = 0;
const startMs = cpuNowMs();
for (const { metres, steps } of timed) {
  const beforeMs = cpuNowMs();
  visible += search.update(metres);
  searchMs += cpuNowMs() - beforeMs;
  server.tick(steps, search, send);
}
const cpuMs = cpuNowMs() - startMs;

/** @type {import("../workload.js").Figures} */
const figures = {
  cpu_ms_per_tick: cpuMs / timed.length,
  cpu_ms_per_tick_without_search: (cpuMs - searchMs) / timed.length,
  ns_per_visible: (cpuMs * 1e6) / visible,
  bytes_per_visible: bytes / visible,
  visible_mean: visible / timed.length / players,
  error_max_steps: Math.max(...kept.map((patches, i) => checkClient(i * stride, patches, periods))),
};
console.log(JSON.stringify(figures));
