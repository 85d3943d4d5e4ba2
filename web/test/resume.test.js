// When a client takes its connection for dead, in virtual time. The golden visit has what it says on the next.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Session } from "../src/session.js";
import { Writer, fromHex } from "../src/wire/bytes.js";

const golden = readFileSync(new URL("../../docs/protocol-golden.txt", import.meta.url), "utf8");
const ROUND_TRIP = Uint8Array.of(6, 0);

/** A session that has had all that the golden visit's first connection carries, at time 0. */
function seated() {
  const clock = { now: 0 };
  const session = new Session({ name: "Ada" }, () => clock.now);
  for (const [, sort, bytes] of golden.split("\n~\n")[0].matchAll(/^< (\w+) (\w+)$/gm))
    session[sort === "message" ? "handleMessage" : "handleDatagram"](fromHex(bytes));
  session.outbox.length = 0;
  const contactAt = (now) => ((clock.now = now), session.tether.pollContact(session));
  return { session, contactAt };
}

test("a silent gateway is asked for a sign of life, is lost after a second, and is given up after the grace", () => {
  const { session, contactAt } = seated();
  assert.deepEqual([contactAt(0.39), session.outbox], ["held", []]);
  assert.deepEqual([contactAt(0.4), contactAt(0.99), session.outbox], ["held", "held", [Uint8Array.of(4)]]);
  assert.deepEqual([contactAt(1.01), session.isResuming, session.wantsInput], ["lost", true, false]);
  assert.deepEqual([contactAt(18), contactAt(18.1)], ["lost", "over"]);
});

test("a page that was itself held up raises no alarm, and a gateway that speaks again is kept", async () => {
  const { session, contactAt } = seated();
  const events = [];
  for (const type of ["resuming", "resumed"]) session.on(type, () => events.push(type));
  assert.deepEqual([contactAt(60), contactAt(61)], ["held", "lost"]);
  session.handleMessage(ROUND_TRIP);
  assert.deepEqual([contactAt(61.1), session.isResuming, session.stats.resumes], ["held", false, 0]);
  await null;
  assert.deepEqual(events, ["resuming", "resumed"]);
});

test("only a reason that sends the client elsewhere, or none, lets the visit go on", () => {
  const goesOn = (reason) => seated().session.tether.handleClosed(0, reason);
  const reasons = [null, "the server is stopping; try another gateway", "kicked: manners"];
  assert.deepEqual(reasons.map(goesOn), [true, true, false]);
  assert.equal(new Session({ name: "" }, () => 0).tether.handleClosed(0, null), false);
});

test("a client keeps only so many messages for an entity that has not had them", () => {
  const { session } = seated();
  for (let count = 0; count < 512; count++) session.send("push");
  assert.throws(() => session.send("push"), /too many messages have yet to reach the entity/);
  session.handleMessage(Uint8Array.of(9, 1));
  session.send("push");
});

test("a login that is led to another zone before it has a seat takes that zone's updates", () => {
  const lines = [...golden.split("\n~\n")[0].matchAll(/^< (\w+) (\w+)$/gm)];
  const welcome = lines.slice(
    0,
    lines.findIndex(([, sort]) => sort === "datagram"),
  );
  const [schema, seat] = [welcome.slice(0, -1), welcome.at(-1)];
  const session = new Session({ name: "Ada" }, () => 0);
  const hear = (messages) => messages.forEach(([, , bytes]) => session.handleMessage(fromHex(bytes)));
  hear(schema);
  session.handleMessage(
    new Writer().varint(11).sized(new TextEncoder().encode("crypt/7")).sized(Uint8Array.of(1)).varint(0).finish(),
  );
  hear([...schema, seat]);
  session.handleDatagram(fromHex(lines[welcome.length][2]));
  assert.deepEqual([session.zone, session.get(session.id)?.kind], ["crypt/7", "runner"]);
  assert.notEqual(session.pollDatagram(1024), null);
});
