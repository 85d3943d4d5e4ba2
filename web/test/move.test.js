// Moving to another region's gateway, in virtual time. The golden visit's second connection stands in for the next.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Session } from "../src/session.js";
import { Writer, fromHex, utf8 } from "../src/wire/bytes.js";

const golden = readFileSync(new URL("../../docs/protocol-golden.txt", import.meta.url), "utf8");
const [first, second] = golden
  .split("\n~\n")
  .map((part) => [...part.matchAll(/^< (\w+) (\w+)$/gm)].map(([, sort, bytes]) => [sort, fromHex(bytes)]));
const SUPERSEDED = "the visit goes on over another connection";
const MARK = Uint8Array.of(8, 100);

function take(session, [sort, bytes]) {
  session[sort === "message" ? "handleMessage" : "handleDatagram"](bytes);
}

/** A session that has been invited, and has said hello on the next connection. */
function moving() {
  const [clock, events] = [{ now: 0 }, []];
  const session = new Session({ name: "Ada" }, () => clock.now);
  first.forEach((arrival) => take(session, arrival));
  const door = new Writer().varint(10).sized(utf8("example:1")).raw(new Uint8Array(64).fill(10)).varint(0);
  session.handleMessage(door.sized(Uint8Array.of(7, 7)).finish());
  const hello = session.tether.greetNext(session.tether.relocation);
  session.outbox.length = 0;
  for (const type of ["resuming", "resumed", "entered", "left", "seated"])
    session.on(type, (id) => events.push([type, id]));
  return { session, clock, events, hello };
}

test("a client that moves goes on playing, and only what has gone meanwhile leaves its view", async () => {
  const { session, events, hello } = moving();
  const ids = () => session.entities().map((entity) => entity.id);
  const before = ids();
  assert.deepEqual(session.tether.relocation.door.hashes, Array(2).fill("0a".repeat(32)));
  assert.deepEqual([...hello.subarray(3, 8)], [2, 2, 7, 7, 1]);
  assert.ok(session.tether.handleClosed(0, SUPERSEDED) && session.wantsInput);
  for (const arrival of second) {
    if (!session.tether.relocation) take(session, arrival);
    else if (arrival[0] === "message" && session.handleNextMessage(arrival[1])) assert.deepEqual(ids(), before);
    assert.ok(!session.isResuming && session.get(session.id));
  }
  await null;
  const changes = (from, to, type) => from.filter((id) => !to.includes(id)).map((id) => [type, id]);
  assert.deepEqual(events.sort(), [...changes(ids(), before, "entered"), ...changes(before, ids(), "left")].sort());
  assert.deepEqual([session.stats.moves, session.stats.resumes], [1, 0]);
});

test("a client whose next gateway says nothing, or nonsense, stays and answers the mark that it held back", () => {
  for (const fail of [
    ({ session }) => session.handleNextMessage(MARK),
    ({ session, clock }) => ((clock.now = 5), session.tether.hear(5), session.tether.pollContact(session)),
  ]) {
    const { session, clock } = moving();
    session.handleMessage(MARK);
    assert.deepEqual(session.outbox, []);
    fail({ session, clock });
    assert.deepEqual(
      [session.tether.relocation, session.isResuming, session.outbox],
      [null, false, [Uint8Array.of(5)]],
    );
  }
});

test("a client that loses both connections resumes", () => {
  const { session } = moving();
  session.tether.handleClosed(0, SUPERSEDED);
  assert.equal(session.tether.pollContact(session), "held");
  session.tether.abandonMove(session);
  assert.equal(session.tether.pollContact(session), "lost");
});
