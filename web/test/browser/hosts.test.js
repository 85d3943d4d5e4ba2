import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { test } from "node:test";
import { binary, browse, me, start, until } from "./harness.js";

const HOSTS = 16;

test("16 hosts play arena with a browser on one, and go on when the founder is killed", async (context) => {
  const folder = mkdtempSync(`${tmpdir()}/hosts-`);
  const run = (words) => execFileSync(binary, words.split(" "), { encoding: "utf8" }).trim();
  const hosts = [];
  for (let index = 0; index < HOSTS; index++) {
    const dir = `--dir ${folder}/${index}`;
    const permit = index && run(`admit ${run(`key ${dir}`)} --dir ${folder}/0`);
    const way = index ? `--join ${hosts[index >> 1].mesh} --permit ${permit}` : "--set area=70 --set view=100";
    const bots = index === HOSTS - 1 ? 0 : 1;
    const line = start(context, `host ${dir} ${way} --bots ${bots} --listen 0 --mesh 0 --admin 0 --seconds 600 --json`);
    hosts.push({ ...JSON.parse(await line()), child: line.child });
  }
  context.after(() => rmSync(folder, { recursive: true }));

  const open = await browse(context);
  const page = await open(`${hosts.at(-1).server}/?name=Ada`);
  await me(page);
  const seen = (kind) =>
    page.evaluate(
      (kind) =>
        stage.picture
          .entities()
          .filter((each) => each.kind === kind)
          .map(({ x, y, fields }) => ({ x, y, name: fields.name, deaths: Number(fields.deaths) })),
      kind,
    );
  const deaths = async () => (await seen("score"))[0]?.deaths;
  await until("the page shows every host's player", async () => (await seen("soldier")).length === HOSTS);
  await until("the bots fell each other", async () => (await deaths()) > 0);

  hosts[0].child.kill("SIGKILL");
  const statuses = () => Promise.all(hosts.slice(1).map(async ({ admin }) => (await fetch(`${admin}/status`)).json()));
  await until("all know who is left", async () => (await statuses()).every((each) => each.hosts === HOSTS - 1));
  await until("the founder's player has gone", async () => (await seen("soldier")).length === HOSTS - 1);
  const [from, before] = [await me(page), await until("there is a score", deaths)];
  await page.keyboard.down(from.x < 35 ? "d" : "a");
  await until("the keys move the player", async () => Math.abs((await me(page)).x - from.x) > 3);
  await until("the fight goes on, and is counted", async () => (await deaths()) > before + 2);
  if (process.env.CELLMESH_SCREENSHOT) await page.screenshot({ path: process.env.CELLMESH_SCREENSHOT });
  open.assertQuiet();
  await page.close();

  await Promise.all(hosts.slice(1).map(({ child }) => (child.kill("SIGTERM"), once(child, "exit"))));
  const audit = JSON.parse(run(`audit ${folder} --json`));
  assert.deepEqual([audit.hosts, audit.convicted, audit.unsigned], [HOSTS, [], 0]);
});
