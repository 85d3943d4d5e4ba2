// What lets a visit outlast its connection: the ticket, what each end may lack, and a watch for silence.

import { FROM_CLIENT, helloAgain } from "./wire/hello.js";

/** @import { Relocation } from "./relocation.js" */
/** @import { Schema } from "./wire/schema.js" */
/** @import { Session } from "./session.js" */

/**
 * From losing a connection until the client is seated again.
 * @typedef {object} Outage
 * @property {number} since
 * @property {boolean} [isQuiet] whether it began with a change of zone, and so was not announced
 * @property {boolean} isClosed whether the present connection is known to have ended
 * @property {boolean} isReconnected whether it is a new one
 * @property {Schema | null} schema what that has announced. Until the client is seated, its view is of the old one
 */

/**
 * A gateway that has been silent for so many seconds is asked for a sign of life. It is taken for dead if none comes in
 * the further time, and so many round trips.
 */
const KNOCK_AFTER_S = 0.4;
const KNOCK_PATIENCE_S = 0.6;
const KNOCK_ROUND_TRIPS = 3;
/** A client tries for so many seconds longer than the grace, so that it is the server that says when that is over. */
const FURTHER_PATIENCE_S = 2;
/** A reason for closing a connection that ends in these words does not end the visit. */
const ELSEWHERE = "try another gateway";
/** Why a connection is closed whose seat another has claimed. */
const SUPERSEDED = "the visit goes on over another connection";
/** A move is given up after so many seconds and so many frames. */
const MOVE_PATIENCE_S = 4;
const MOVE_PATIENCE_FRAMES = 8;
/** The most messages that are kept for an entity that may lack them, and their bytes. */
const MAX_UNARRIVED = 512;
const MAX_UNARRIVED_BYTES = 240 << 10;
/** The most stamps that are remembered. A gateway cannot replay as many messages. */
const MAX_STAMPS = 1 << 15;

export class Tether {
  /** @type {Uint8Array | null} */
  ticket = null;
  /** @type {Uint8Array<ArrayBuffer>[]} The client's messages that are not known to have arrived. */
  unarrived = [];
  #unarrivedBytes = 0;
  #arrived = 0;
  #attempt = 0;
  /** @type {number | null} */
  #mark = null;
  /** @type {Map<string, number>} The messages that have come since the mark, with their ticks. */
  #stamps = new Map();
  #lastHeard = 0;
  /** @type {number | null} */
  #knocked = null;
  /** @type {Outage | null} */
  outage = null;
  /** @type {Relocation | null} */
  relocation = null;
  /** Whether the client has asked another gateway for the seat that the present connection has. */
  hasTriedMoving = false;
  #emit;

  /** @param {(type: "resuming" | "resumed") => void} emit */
  constructor(emit) {
    this.#emit = emit;
  }

  /** @param {number} now */
  hear(now) {
    [this.#lastHeard, this.#knocked] = [now, null];
  }

  /** @param {number} now */
  #noteOutage(now) {
    if (!this.outage) this.#emit("resuming");
    return (this.outage ??= { since: now, isClosed: false, isReconnected: false, schema: null });
  }

  endOutage() {
    if (!this.outage?.isQuiet) this.#emit("resumed");
    this.outage = null;
  }

  /**
   * The connection has ended, with the server's reason if it gave one. Says whether the visit can go on.
   * @param {number} now
   * @param {string | null} reason
   */
  handleClosed(now, reason) {
    // Even a move that the client has given up may have taken the seat.
    const isItsOwnDoing = reason === SUPERSEDED && this.hasTriedMoving;
    const goesOn = this.ticket !== null && (isItsOwnDoing || (reason?.endsWith(ELSEWHERE) ?? true));
    if (goesOn && this.relocation?.isGreeted) this.relocation.isCommitted = true;
    else if (goesOn) this.#noteOutage(now).isClosed = true;
    return goesOn;
  }

  /**
   * How a session's connection stands. One that is lost calls for another, though a silent one may come back to life.
   * @param {Session} session
   */
  pollContact(session) {
    if (!this.ticket) return "held";
    const now = session.now();
    const movePatience = MOVE_PATIENCE_S + (MOVE_PATIENCE_FRAMES * session.framePeriod) / session.speed;
    if (this.relocation && now - this.relocation.since > movePatience) this.abandonMove(session);
    if (this.#knocked === null && now - this.#lastHeard >= KNOCK_AFTER_S) {
      this.#knocked = now;
      session.outbox.push(Uint8Array.of(FROM_CLIENT.knock));
    }
    // It counts from the knock, so a page that has itself been held up blames nobody.
    const patience = KNOCK_PATIENCE_S + KNOCK_ROUND_TRIPS * (session.roundTrip ?? 0);
    if (this.outage?.isClosed || now - (this.#knocked ?? now) >= patience)
      return now - this.#noteOutage(now).since > session.fullSchema.grace + FURTHER_PATIENCE_S ? "over" : "lost";
    if (this.outage && !this.outage.isReconnected) this.endOutage();
    return "held";
  }

  /**
   * Notes a message, and says whether it is new.
   * @param {bigint} sender
   * @param {number} tick
   * @param {number} index
   */
  take(sender, tick, index) {
    const name = `${sender} ${tick} ${index}`;
    if (this.#stamps.has(name)) return false;
    if (this.#stamps.size === MAX_STAMPS) this.#stamps.delete(this.#stamps.keys().next().value ?? "");
    this.#stamps.set(name, tick);
    return true;
  }

  /**
   * Takes a mark, or word of how many messages have arrived.
   * @param {Session} session
   * @param {Relocation["withheld"]} word
   */
  confirm(session, word) {
    if (this.relocation?.isGreeted) return void Object.assign(this.relocation.withheld, word);
    if (word.arrived !== undefined) this.#handleArrived(word.arrived);
    if (word.mark === undefined) return;
    this.#mark = word.mark;
    for (const [name, tick] of this.#stamps) if (tick <= word.mark) this.#stamps.delete(name);
    session.outbox.push(Uint8Array.of(FROM_CLIENT.noted));
  }

  /**
   * The hello of the connection that the client moves to.
   * @param {Relocation} relocation
   */
  greetNext(relocation) {
    relocation.isGreeted = this.hasTriedMoving = true;
    return this.#greet(relocation.pass, true);
  }

  /**
   * That has failed. The client stays, or resumes if it has lost the present one too.
   * @param {Session} session
   */
  abandonMove(session) {
    const { relocation } = this;
    this.relocation = null;
    if (relocation) this.confirm(session, relocation.withheld);
    if (relocation?.isCommitted) this.#noteOutage(session.now()).isClosed = true;
  }

  /**
   * Keeps a message until it has arrived.
   * @param {Uint8Array<ArrayBuffer>} message
   */
  keep(message) {
    if (this.unarrived.length === MAX_UNARRIVED || this.#unarrivedBytes + message.length > MAX_UNARRIVED_BYTES)
      throw new Error("too many messages have yet to reach the entity");
    this.unarrived.push(message);
    this.#unarrivedBytes += message.length;
  }

  /** @param {number} arrived */
  #handleArrived(arrived) {
    for (const message of this.unarrived.splice(0, arrived - this.#arrived)) {
      this.#unarrivedBytes -= message.length;
      this.#arrived++;
    }
  }

  /**
   * No tick of the last zone means anything in the next.
   * @param {number} now
   * @param {Uint8Array} ticket
   */
  changeZone(now, ticket) {
    [this.ticket, this.#attempt, this.#mark] = [ticket, 0, null];
    this.#stamps.clear();
    this.outage ??= { since: now, isClosed: false, isReconnected: true, schema: null, isQuiet: true };
  }

  /**
   * The hello of the next connection.
   * @param {number} now
   */
  resume(now) {
    Object.assign(this.#noteOutage(now), { isClosed: false, isReconnected: true, schema: null });
    this.hear(now);
    return this.#greet(this.ticket ?? new Uint8Array(), false);
  }

  /**
   * @param {Uint8Array} ticket
   * @param {boolean} isMove
   */
  #greet(ticket, isMove) {
    return helloAgain({ ticket, attempt: ++this.#attempt, mark: this.#mark, arrived: this.#arrived }, isMove);
  }
}
