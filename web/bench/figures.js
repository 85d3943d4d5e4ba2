// The browser client on a real mesh: its cost among 1,000 players, its smoothness on a poor link, and the inspector's
// frame rate among 10,000 entities. Each figure is a share of the time that it was measured in.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browse, dev, me, start, until } from "../test/browser/harness.js";
import { relay } from "../test/browser/relay.js";

const SECONDS = 20;

test("a second of the 1,000-player stream is decoded in under 5% of a second", async (context) => {
  const mesh = await dev(context, "--cells 4");
  start(context, `bots --server ${mesh.server} --count 999 --seconds 300`);
  await until("all have joined", async () => (await mesh.ask("status")).players === 999, 90_000);
  // Nothing is drawn, as the server and the bots need the machine.
  const page = await (await browse(context))(`${mesh.server}/cellmesh/kit.css`);
  const figures = await page.evaluate(async (seconds) => {
    const { Picture, connect } = await import("/cellmesh/index.js");
    const spent = { decode: 0, picture: 0 };
    const timed = (key, work) => {
      const began = performance.now();
      work();
      spent[key] += performance.now() - began;
    };
    const client = await connect(location.href, { name: "bench" });
    for (const name of ["handleDatagram", "handleMessage"]) {
      const handle = client[name];
      client[name] = function (bytes) {
        timed("decode", () => {
          handle.call(this, bytes);
          // Fields are otherwise made only when they are asked for.
          this.view?.byId.forEach((tracked) => tracked.fields);
        });
      };
    }
    const picture = new Picture(client);
    setInterval(() => timed("picture", () => (picture.update(), picture.entities())), 1000 / 60);
    await new Promise((resolve) => setTimeout(resolve, 5000));
    const [before, began] = [{ ...spent, ...client.stats }, performance.now()];
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    const [after, span] = [{ ...spent, ...client.stats }, performance.now() - began];
    const share = (key) => (after[key] - before[key]) / span;
    const soldiers = client.entities().filter((each) => each.kind === "soldier").length;
    return {
      soldiers,
      bytesPerS: share("bytes") * 1000,
      updatesPerS: share("updates") * 1000,
      decode: share("decode"),
      picture: share("picture"),
    };
  }, SECONDS);
  console.log(figures);
  assert.ok(figures.soldiers === 1000 && figures.updatesPerS > 14 && figures.decode < 0.05);
});

test("at a round trip of 100 ms, 20 ms of jitter and 5% of loss, the arena's page is smooth", async (context) => {
  let port = 0;
  const advertised = await relay(context, () => port, { delayMs: 50, jitterMs: 20, loss: 0.05 });
  const mesh = await dev(
    context,
    `--cells 9 --bots 15 --set area=30 --set combat=off --advertise 127.0.0.1:${advertised}`,
  );
  port = Number(new URL(mesh.server).port);
  const page = await (await browse(context, { width: 400, height: 300 }))(`${mesh.server}/?transport=webtransport`);
  await me(page);
  const figures = await page.evaluate(async (seconds) => {
    const frame = () => new Promise(requestAnimationFrame);
    const sums = { frames: 0, drawn: 0, guessed: 0, delay: 0, presses: 0, responses: 0 };
    await new Promise((resolve) => setTimeout(resolve, 3000));
    for (const began = performance.now(); performance.now() - began < seconds * 1000;) {
      const [x, y] = predictor.position;
      const [axis, isLow] = sums.presses++ % 2 ? [0, x < 15] : [1, y < 15];
      stage.keys.add(
        [
          ["KeyA", "KeyD"],
          ["KeyS", "KeyW"],
        ][axis][Number(isLow)],
      );
      for (let count = 0; count < 150; count++, sums.frames++) {
        await frame();
        if (count === 0) sums.responses += Number((predictor.position[axis] - [x, y][axis]) * (isLow ? 1 : -1) > 0.01);
        const others = stage.picture
          .entities()
          .filter((each) => each.kind === "soldier" && each.id !== stage.client.id);
        sums.drawn += others.length;
        sums.guessed += others.filter((each) => each.isExtrapolated).length;
        sums.delay = Math.max(sums.delay, stage.picture.delay);
      }
      stage.keys.clear();
    }
    return { ...sums, corrections: predictor.corrections, roundTrip: stage.client.roundTrip, ...stage.client.stats };
  }, 3 * SECONDS);
  console.log({ ...figures, interpolated: 1 - figures.guessed / figures.drawn });
  assert.ok(figures.responses === figures.presses && figures.guessed <= 0.01 * figures.drawn && figures.delay <= 0.2);
});

test("among 10,000 moving entities the inspector draws at least a third as many frames as among none", async (context) => {
  const open = await browse(context, { width: 1440, height: 900 });
  const rates = [];
  for (const traders of [0, 10_000]) {
    const mesh = await dev(context, `--game market --set traders=${traders} --set close_after=0`);
    const page = await open(mesh.admin);
    rates.push(
      await page.evaluate(async () => {
        await new Promise((resolve) => setTimeout(resolve, 3000));
        let frames = 0;
        for (const began = performance.now(); performance.now() - began < 5000; frames++)
          await new Promise(requestAnimationFrame);
        return frames / 5;
      }),
    );
    await page.close();
    mesh.child.kill();
  }
  console.log({ framesPerS: rates });
  assert.ok(rates[1] >= rates[0] / 3);
});
