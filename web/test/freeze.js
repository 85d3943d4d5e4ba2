// Makes release/fixtures/VERSION with the binary that CELLMESH names: a saved world, and the bytes of one visit of this client.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../src/index.js";
import { dev, root, until } from "./browser/harness.js";

const { version } = JSON.parse(readFileSync(`${root}web/package.json`, "utf8"));
const folder = `${root}release/fixtures/${version}`;
// It fails if the folder is there: a release's fixtures are never made again.
mkdirSync(folder);
const endings = [];
const context = { after: (end) => endings.push(end) };

const market = await dev(context, `--game market --set traders=30 --set towns=2 --store ${folder}/market.db`);
await until("caravans have travelled", async () => (await market.ask("status")).transfers > 5);
market.child.kill("SIGTERM");
await once(market.child, "exit");

const lines = [
  "# A player joins the arena, says hello to all and runs. In hexadecimal, each after 00 for a message or 01 for a datagram:",
  "#   >  from the client      <  to the client      =  an entity that it holds in the end, with its x and y",
];
const note = (way, bytes) => lines.push(`${way} ${Buffer.from(bytes).toString("hex")}`);
globalThis.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => typeof data !== "string" && note("<", data));
  }
  send(bytes) {
    note(">", bytes);
    super.send(bytes);
  }
};
const client = await connect((await dev(context, "--bots 8 --set area=60")).server, {
  name: "Ada",
  transport: "websocket",
});
await until("the player has an entity", () => client.get(client.id));
client.send("chat", { text: "hello to all", to_all: true });
for (let frame = 0; frame < 300; frame++) {
  client.sendInput({ direction: frame < 150 ? [1, 0] : [0, 1] });
  await sleep(10);
}
lines.push(...client.entities().map(({ id, x, y }) => `= ${id} ${x} ${y}`));
client.close();
writeFileSync(`${folder}/visit.txt`, `${lines.join("\n")}\n`);
await Promise.all(endings.map((end) => end()));
