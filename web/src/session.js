// What a client sees and says. It knows nothing of the transport.

import { Clock } from "./clock.js";
import { Inputs } from "./inputs.js";
import { Relocation } from "./relocation.js";
import { Receipts } from "./receipts.js";
import { Tether } from "./tether.js";
import { View } from "./view.js";
import { Bits } from "./wire/bits.js";
import { Writer, malformed } from "./wire/bytes.js";
import { FROM_CLIENT, helloOf } from "./wire/hello.js";
import { Parts } from "./wire/parts.js";
import { readOwnRecord, readRecord, writeRecord } from "./wire/record.js";
import { readSchema } from "./wire/schema.js";

/** @import { Outline } from "./outline.js" */
/** @import { Reader } from "./wire/bytes.js" */
/** @import { Visit } from "./wire/hello.js" */
/** @import { Fields } from "./wire/record.js" */
/** @import { Schema } from "./wire/schema.js" */

/**
 * An entity as the newest update has it. One that is world-wide is at 0, 0, 0.
 * @typedef {{ id: bigint, kind: string, x: number, y: number, z: number, fields: Fields }} Entity
 */

/**
 * @typedef {object} Events
 * @property {bigint | null} seated the client is in the world, driving this entity or none. It comes again if that changes
 * @property {string} crossed the client is in this other zone. All that it saw has left, and the schema and the clock are new
 * @property {bigint} entered an entity has come into view
 * @property {bigint} left an entity has left the view, or died
 * @property {{ sender: bigint, type: string, fields: Fields }} message an entity has sent a message that is no reply
 * @property {undefined} resuming the connection has failed, and the client is making another
 * @property {undefined} resumed the visit goes on. If it is on a new connection, every entity has left, to enter again
 * @property {string} close the visit has ended, for this reason
 */

/** The longest that an acknowledgement waits for an input to ride on, in seconds. */
const MAX_ACKNOWLEDGEMENT_DELAY = 0.05;

export class Session {
  /** @type {bigint | null} The id of the entity that the client drives. */
  id = null;
  /** The zone that it is in, followed by its number if it is an instance: `main`, `crypt/7`. */
  zone = "main";
  /** @type {number | null} The seconds that a packet takes to the gateway and back, once that is known. */
  roundTrip = null;
  /**
   * Totals: the bytes received without the transport's headers, the updates taken and lost, the resumes, the moves to
   * the gateway of another region, which nothing else shows, and the changes of zone.
   */
  stats = { bytes: 0, updates: 0, lost: 0, resumes: 0, moves: 0, crossings: 0 };
  /** @internal */
  clock = new Clock();
  /** @internal */
  inputs = new Inputs();
  /**
   * @internal
   * @type {View | null}
   */
  view = null;
  /**
   * @internal
   * @type {Uint8Array}
   */
  ownRecord = new Uint8Array();
  /**
   * @internal
   * @type {Uint8Array<ArrayBuffer>[]} The reliable messages to send.
   */
  outbox = [];
  /** @internal */
  tether = new Tether((type) => this.emit(type, undefined));

  /** @type {Schema | null} */
  #schema = null;
  #isInWorld = false;
  #receipts = new Receipts();
  /** The newest frame of the connections before this one, and how many updates they were sent. */
  #earlier = { frame: 0, updates: 0 };
  /** @type {{ zone: string, after: number } | null} Where it is to be seated next, and this connection's last update. */
  #crossing = null;
  #parts = new Parts();
  #sent = { input: -Infinity, datagram: -Infinity, hasNewInput: false, owesAcknowledgement: false };
  #lastRequest = 0;
  /** @type {string | null} */
  #ending = null;
  /** @type {Map<number, { resolve: (reply: Fields) => void, reject: (error: Error) => void }>} */
  #requests = new Map();
  /** @type {Map<string, Set<(value: any) => void>>} */
  #listeners = new Map();

  /**
   * @internal
   * @param {Visit} visit
   * @param {() => number} now in seconds
   */
  constructor(visit, now) {
    /** @internal */
    this.now = now;
    this.zone = ("watch" in visit && visit.zone) || this.zone;
    this.outbox.push(helloOf(visit));
  }

  /** What the world's entities and messages look like. */
  get schema() {
    return /** @type {Outline} */ (this.fullSchema);
  }

  /** @internal */
  get fullSchema() {
    if (!this.#schema) throw malformed("sequence of messages");
    return this.#schema;
  }

  /** The world time of the newest update, in seconds. */
  get time() {
    return Math.max(this.#receipts.newest.frame, this.#earlier.frame) * this.framePeriod;
  }

  /** Whether the connection has failed, or it is on its way into a zone. Meanwhile the view stands still, no input is wanted, and messages wait. */
  get isResuming() {
    return this.tether.outage !== null;
  }

  /** How fast world time passes: 1, or less while the zone is overloaded and its ticks are slowed. */
  get speed() {
    return this.clock.speed;
  }

  /** @internal */
  get framePeriod() {
    return this.fullSchema.ticksPerFrame / this.fullSchema.tickRate;
  }

  /** @internal */
  get tickPeriod() {
    return 1 / this.fullSchema.tickRate / this.speed;
  }

  /**
   * An entity, if it is in view. The client's own has its owner fields too.
   * @param {bigint | null} id
   * @returns {Entity | undefined}
   */
  get(id) {
    const tracked = id === null ? undefined : this.view?.byId.get(id);
    if (!tracked) return undefined;
    const [x, y, z] = tracked.position(this.#receipts.newest.frame);
    const own = id === this.id ? readOwnRecord(tracked.kind, this.ownRecord) : {};
    const fields = { ...tracked.fields };
    for (const { name } of tracked.kind.fields) if (Object.hasOwn(own, name)) fields[name] = own[name];
    return { id: tracked.id, kind: tracked.kind.name, x, y, z, fields };
  }

  /** Every entity in view. */
  entities() {
    return [...(this.view?.byId.keys() ?? [])].flatMap((id) => this.get(id) ?? []);
  }

  /**
   * Calls a function at each event of a type. Returns one that stops that.
   * @template {keyof Events} T
   * @param {T} type
   * @param {(value: Events[T]) => void} listener
   */
  on(type, listener) {
    const listeners = this.#listeners.get(type) ?? new Set();
    this.#listeners.set(type, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /**
   * Listeners run once the update has been read whole, and what they throw is no fault of the connection.
   * @internal
   * @template {keyof Events} T
   * @param {T} type
   * @param {Events[T]} value
   */
  emit(type, value) {
    for (const listener of this.#listeners.get(type) ?? []) queueMicrotask(() => listener(value));
    if (type === "close") this.#ending = String(value);
    if (type === "close") this.#requests.forEach((request) => request.reject(new Error(String(value))));
  }

  /** Whether it is time for the next input. That is once a tick. */
  get wantsInput() {
    return (
      this.id !== null &&
      !this.tether.outage &&
      this.fullSchema.input !== null &&
      this.inputs.isDue(this.now(), this.tickPeriod)
    );
  }

  /**
   * Sends an input if it is time for one, and says whether it was. Each that is sent has exactly one tick, in order.
   * @param {Fields} fields those left out are blank
   * @param {number} viewTime the world time of what the player sees, against which shots are judged
   */
  sendInput(fields, viewTime = this.time) {
    const { input, rewindTicks, tickRate } = this.fullSchema;
    if (!input) throw new TypeError("the game takes no input");
    const record = writeRecord(input, fields);
    if (!this.wantsInput) return false;
    const view = rewindTicks > 0 && Number.isFinite(viewTime) ? Math.round(viewTime * tickRate * 256) : 0;
    this.inputs.push(this.now(), this.tickPeriod, { record, view });
    Object.assign(this.#sent, { input: this.now(), hasNewInput: true });
    return true;
  }

  /**
   * Sends the client's entity a message, reliably and in order. More than 120 a second end the visit. It throws
   * while 512 messages, or 240 KiB of them, have yet to reach the entity.
   * @param {string} type its name, which is the Rust struct's in snake case
   * @param {Fields} fields
   */
  send(type, fields = {}) {
    this.#send(type, fields, null);
  }

  /**
   * Sends a request, and gives the fields of its reply. For a type that the game does not answer, that never comes.
   * @param {string} type
   * @param {Fields} fields
   * @returns {Promise<Fields>}
   */
  request(type, fields = {}) {
    return new Promise((resolve, reject) => {
      this.#send(type, fields, ++this.#lastRequest);
      this.#requests.set(this.#lastRequest, { resolve, reject });
    });
  }

  /**
   * @param {string} name
   * @param {Fields} fields
   * @param {number | null} request
   */
  #send(name, fields, request) {
    const taken = this.fullSchema.messages.filter((type) => type.isFromPlayers);
    const type = taken.find((each) => each.name === name);
    if (!type)
      throw new TypeError(
        `the game takes no \`${name}\` from players; it takes ${taken.map((each) => each.name).join(", ") || "none"}`,
      );
    if (this.#ending !== null) throw new Error(`the visit has ended: ${this.#ending}`);
    if (this.id === null) throw new Error("the client has no entity");
    const writer = new Writer()
      .varint(FROM_CLIENT.message)
      .varint(type.tag)
      .varint(Number(request !== null));
    const message = (request === null ? writer : writer.varint(request)).sized(writeRecord(type, fields)).finish();
    this.tether.keep(message);
    if (!this.tether.outage?.isReconnected) this.outbox.push(message);
  }

  /** @internal */
  ping() {
    if (this.#isInWorld && !this.tether.outage) this.outbox.push(Uint8Array.of(FROM_CLIENT.ping));
  }

  /** @internal */
  resume() {
    this.tether.abandonMove(this);
    if (this.#crossing) this.#crossing.after = 0;
    this.#parts = new Parts();
    this.outbox = [this.tether.resume(this.now())];
  }

  /**
   * @internal
   * @param {Uint8Array} message
   */
  handleMessage(message) {
    this.stats.bytes += message.length;
    this.tether.hear(this.now());
    const whole = this.#parts.read(message);
    if (whole) this.#handleWhole(whole);
  }

  /** @param {Reader} reader */
  #handleWhole(reader) {
    const sort = reader.varint();
    if (sort === 11 && this.view) return this.#cross(reader);
    if (this.tether.outage?.isReconnected && sort !== 6) return this.#handleWelcome(this.tether.outage, sort, reader);
    if ((sort === 0) === (this.view !== null)) throw malformed("sequence of messages");
    switch (sort) {
      case 0:
        return this.#beginView(readSchema(reader));
      case 1:
        this.#isInWorld = true;
        return this.emit("seated", (this.id = reader.option(() => reader.long())));
      case 2:
        return this.#handleTold(reader);
      case 3:
        return this.clock.setSpeed(this.now(), 1000 / Math.max(1000, reader.varint()));
      case 4: {
        const [handle, after, frame] = [reader.varint(), reader.varint(), reader.varint()];
        this.#receipts.closeUpTo(after);
        this.view?.readLarge(handle & 0xffff, frame, reader.sized());
        return void this.outbox.push(Uint8Array.of(FROM_CLIENT.took));
      }
      case 6:
        return void (this.roundTrip = reader.varint() / 1e6);
      case 7:
        return void (this.tether.ticket = reader.sized().slice());
      case 8:
        return this.tether.confirm(this, { mark: reader.signed() });
      case 9:
        return this.tether.confirm(this, { arrived: reader.varint() });
      case 10:
        return void (this.tether.relocation ??= new Relocation(reader, this.now()));
      default:
        throw malformed("message");
    }
  }

  /**
   * The client resumes in another zone, over the connection that it has.
   * @param {Reader} reader
   */
  #cross(reader) {
    const [zone, ticket, after] = [reader.text(), reader.sized().slice(), reader.varint()];
    this.tether.abandonMove(this);
    this.tether.changeZone(this.now(), ticket);
    this.resume();
    this.#crossing = { zone, after };
  }

  /** @param {Schema} schema */
  #beginView(schema) {
    this.view = new View((this.#schema = schema), {
      entered: (id) => this.emit("entered", id),
      left: (id) => this.emit("left", id),
      told: (sender, type, fields) => this.emit("message", { sender, type, fields }),
    });
  }

  /**
   * A new gateway knows nothing of the old view, so all of that leaves once the client is seated.
   * @param {{ schema: Schema | null }} outage
   * @param {number} sort
   * @param {Reader} reader
   */
  #handleWelcome(outage, sort, reader) {
    if (sort !== (outage.schema ? 1 : 0)) throw malformed("sequence of messages");
    if (!outage.schema) return void (outage.schema = readSchema(reader));
    const crossing = this.#crossing;
    this.#changeStream({ schema: outage.schema, id: reader.option(() => reader.long()) }, false);
    this.clock.setSpeed(this.now(), 1);
    this.stats[crossing ? "crossings" : "resumes"]++;
    if (!crossing) return;
    [this.#receipts, this.#crossing] = [new Receipts(crossing.after), null];
    this.#earlier = { frame: 0, updates: this.#earlier.updates - crossing.after };
    this.clock.forgetFrames();
  }

  /**
   * Goes on with the updates of a new connection, and sends it what the entity may lack.
   * @param {{ schema: Schema, id: bigint | null }} seat
   * @param {boolean} keepsView
   */
  #changeStream({ schema, id }, keepsView) {
    const [old, { frame, number }] = [this.view, this.#receipts.newest];
    this.#earlier = { frame: Math.max(frame, this.#earlier.frame), updates: this.#earlier.updates + number };
    [this.#receipts, this.#sent.owesAcknowledgement, this.tether.hasTriedMoving] = [new Receipts(), false, false];
    this.#beginView(schema);
    if (old && keepsView) this.view?.inherit(old, this.#earlier.frame);
    else for (const id of old?.byId.keys() ?? []) this.emit("left", id);
    if (this.#crossing) this.emit("crossed", (this.zone = this.#crossing.zone));
    if (!keepsView || id !== this.id) this.ownRecord = new Uint8Array();
    this.inputs.repeatUnapplied();
    this.outbox.push(...this.tether.unarrived);
    // A login that finds its character in another zone is first seated there.
    if (id !== this.id || !this.#isInWorld) this.emit("seated", (this.id = id));
    this.#isInWorld = true;
    if (this.tether.outage) this.tether.endOutage();
  }

  /**
   * Takes a message of the connection that the client moves to, whose datagrams mean nothing yet. Returns true if that is
   * now the present one.
   * @internal
   * @param {Uint8Array} message
   */
  handleNextMessage(message) {
    this.stats.bytes += message.length;
    let seat;
    try {
      seat = this.tether.relocation?.read(message);
    } catch {
      this.tether.abandonMove(this);
    }
    if (!seat) return false;
    [this.tether.relocation, this.outbox] = [null, []];
    this.tether.hear(this.now());
    this.#parts = new Parts();
    this.#changeStream(seat, true);
    this.stats.moves++;
    return true;
  }

  /**
   * What goes over that connection with each datagram, so that its gateway has the inputs before it has the seat.
   * @internal
   * @param {number} maxBytes
   */
  nextDatagram(maxBytes) {
    const writer = new Writer().varint(0).varint(0);
    this.inputs.write(writer, maxBytes, this.inputs.applied);
    return writer.finish();
  }

  /** @param {Reader} reader */
  #handleTold(reader) {
    const sender = reader.long();
    if (!this.tether.take(sender, reader.signed(), reader.varint())) return;
    const [tag, number] = [reader.varint(), reader.option(() => reader.varint())];
    const type = this.fullSchema.messages.find((each) => each.tag === tag);
    if (!type) return;
    const fields = readRecord(type.fields, reader.sized());
    if (number === null) return this.emit("message", { sender, type: type.name, fields });
    this.#requests.get(number)?.resolve(fields);
    this.#requests.delete(number);
  }

  /**
   * @internal
   * @param {Uint8Array} datagram
   */
  handleDatagram(datagram) {
    this.stats.bytes += datagram.length;
    this.tether.hear(this.now());
    if (!this.#isInWorld || this.tether.outage?.isReconnected) return;
    const [bits, before] = [new Bits(datagram), this.#receipts.newest];
    const header = this.#receipts.take(bits);
    // Even an old one is answered: a gateway that has heard nothing repeats its last.
    this.#sent.owesAcknowledgement = true;
    if (!header) return;
    // Those that another zone sent before the client was seated there were not lost on the way.
    if (before.frame === 0 && this.stats.crossings > 0) this.#earlier.updates -= header.number - before.number - 1;
    this.stats.lost = Math.max(0, this.#earlier.updates + this.#receipts.newest.number - ++this.stats.updates);
    this.clock.noteUpdate(Math.max(0, header.number - before.number - 1));
    if (header.frame > before.frame) {
      this.clock.noteFrame(
        this.now(),
        this.time,
        (before.frame > 0 ? header.frame - before.frame : 1) * this.framePeriod,
      );
    }
    if (header.progress) this.inputs.handleProgress(header.progress);
    if (bits.flag()) this.ownRecord = bits.blob();
    this.view?.readUpdate(header, this.#receipts.isWholeUpTo(header), bits);
  }

  /**
   * The datagram to send now, if any. Acknowledgements ride on inputs, and go alone only if no input comes.
   * @internal
   * @param {number} maxBytes
   */
  pollDatagram(maxBytes) {
    if (!this.#isInWorld || this.tether.outage?.isReconnected) return null;
    const [now, sent, patience] = [this.now(), this.#sent, 1.5 * this.tickPeriod];
    const acknowledges = sent.owesAcknowledgement && now - sent.input >= Math.min(patience, MAX_ACKNOWLEDGEMENT_DELAY);
    const repeats =
      this.inputs.hasUnreceived && now - sent.datagram >= (this.inputs.cushion > 0 ? patience / 4 : patience);
    if (!sent.hasNewInput && !acknowledges && !repeats) return null;
    const writer = new Writer();
    this.#receipts.report(writer);
    this.inputs.write(writer, maxBytes);
    Object.assign(sent, { datagram: now, hasNewInput: false, owesAcknowledgement: false });
    return writer.finish();
  }
}
