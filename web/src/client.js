// A session over real connections, as many as it takes.

import { Session } from "./session.js";
import { openWebSocket, openWebTransport, within } from "./transports.js";
import { FROM_CLIENT } from "./wire/hello.js";

/** @import { Relocation } from "./relocation.js" */
/** @import { Door, Receiver, Transport } from "./transports.js" */

/**
 * @typedef {object} Options
 * @property {string} [name] the player's, of at most 64 bytes
 * @property {number[]} [watch] a place to look on from, in place of playing
 * @property {string} [zone] the zone to look on in, as in `crypt/7`; by default the first
 * @property {string} [token] what proves the player's id and rights. Without one the client is a guest
 * @property {"webtransport" | "websocket"} [transport] by default the first, and the second if that fails
 */

const MAX_DATAGRAM_BYTES = 1024;
const FLUSH_PERIOD_MS = 8;
const PING_PERIOD_S = 1;
/** A gateway answers each ping, so one that has said nothing for this long has gone. With a ticket that is known sooner. */
const SILENCE_S = 15;
/** How long the master has to name a gateway before the last one is tried, and the least time between two tries. */
const MASTER_PATIENCE_MS = 500;
const REDIAL_PERIOD_MS = 500;
const LOST = "the connection was lost";

/** @param {unknown} error */
function wordsOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * An unspecified host stands for the server's own.
 * @param {string} gateway
 * @param {URL} server
 */
function reachable(gateway, server) {
  return gateway.replace(/^(0\.0\.0\.0|\[::\])(?=:)/, server.hostname);
}

/**
 * Asks a world for a gateway.
 * @param {URL} url
 * @param {string} [token]
 * @returns {Promise<Door>}
 */
async function findGateway(url, token) {
  const headers = token === undefined ? undefined : { authorization: `Bearer ${token}` };
  const response = await fetch(url, { headers }).catch((error) => {
    throw new Error(`cannot reach ${url.origin}: ${wordsOf(error)}`);
  });
  if (!response.ok) throw new Error(`${url.origin} answered: ${await response.text()}`);
  const referral = await response.json();
  const gateway = reachable(String(referral.gateway), url);
  const hashes = [referral.certificate_hash, referral.next_certificate_hash].map(String);
  return { gateway, hashes, hasTls: referral.tls === true };
}

/** A visit to a world, which `connect` makes. It reads, sends and reconnects by itself. */
export class Client extends Session {
  /** @type {string | null} Why the visit has ended, if it has. */
  closed = null;
  /** @type {Transport | null} */
  #transport = null;
  /** @type {{ server: URL, wanted: Options["transport"], door: Door } | null} */
  #way = null;
  /** @type {Promise<unknown> | null} The one question to the master, which may outlast several tries. */
  #referral = null;
  #isDialing = false;
  /** @type {{ relocation: Relocation, door: Door, transport: Transport | null } | null} The connection that it moves to. */
  #next = null;
  /** @type {string | null} What the present connection's gateway said, if it sent the client elsewhere. */
  #dismissal = null;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  #lastPing = -Infinity;
  #unanswered = 0;

  /** How it is connected. */
  get transport() {
    return this.#transport?.name;
  }

  /**
   * @internal
   * @param {URL} server
   * @param {Options} options
   */
  async open(server, { transport: wanted, token }) {
    this.#way = { server, wanted, door: await findGateway(new URL("/join", server), token) };
    this.#transport = await this.#dial(this.#way);
    this.#timer = setInterval(() => this.flush(), FLUSH_PERIOD_MS);
    globalThis.document?.addEventListener("visibilitychange", this.#letGo);
    await new Promise((resolve, reject) => {
      this.on("seated", resolve);
      this.on("close", (reason) => reject(new Error(reason)));
      if (this.closed) reject(new Error(this.closed));
    });
  }

  /**
   * Opens a connection, by the transport that last worked if it can. It is heard only while it is the client's.
   * @param {{ server: URL, wanted: Options["transport"], door: Door }} way
   */
  async #dial({ server, wanted, door }) {
    /** @type {Transport | null} */
    let transport = null;
    const heed = (/** @type {() => void} */ handle) => transport === this.#transport && this.#receive(handle);
    const isNext = () => transport !== null && transport === this.#next?.transport;
    /** @type {Receiver} */
    const receiver = {
      message: (message) => (isNext() ? this.#hearNext(message) : heed(() => this.handleMessage(message))),
      datagram: (datagram) => heed(() => this.handleDatagram(datagram)),
      closed: (reason) => (isNext() ? this.#stay() : heed(() => this.#handleClosed(reason))),
    };
    const ways = Object.entries({
      webtransport: () => openWebTransport(door, receiver),
      websocket: () => openWebSocket(door.gateway, door.hasTls || server.protocol === "https:", receiver),
    });
    if (this.transport === "websocket") ways.reverse();
    const failures = [];
    for (const [name, open] of ways.filter(([name]) => name === (wanted ?? name))) {
      try {
        return (transport = await open());
      } catch (error) {
        failures.push(`${name}: ${wordsOf(error)}`);
      }
    }
    throw new Error(
      `cannot reach the gateway at ${door.gateway} (${failures.join("; ") || "the transport must be webtransport or websocket"})`,
    );
  }

  /** A hidden page draws no frames and so makes no inputs, and the server would go on repeating its last. */
  #letGo = () => {
    if (document.hidden && this.closed === null && this.id !== null && this.schema.input && !this.sendInput({}))
      setTimeout(this.#letGo, FLUSH_PERIOD_MS);
  };

  /** @param {string | null} reason */
  #handleClosed(reason) {
    this.#dismissal ??= reason;
    if (!this.tether.handleClosed(this.now(), reason)) this.#end(reason ?? LOST);
  }

  /** Makes and closes the connection of a move. */
  async #followMove() {
    const [{ relocation }, way] = [this.tether, this.#way];
    if (!way || relocation === (this.#next?.relocation ?? null)) return;
    this.#next?.transport?.close();
    this.#next = relocation && {
      relocation,
      door: { ...relocation.door, gateway: reachable(relocation.door.gateway, way.server) },
      transport: null,
    };
    const next = this.#next;
    if (!next) return;
    const transport = await this.#dial({ ...way, door: next.door }).catch(() => null);
    if (this.closed !== null || this.tether.relocation !== next.relocation) return transport?.close();
    if (!transport) return this.#stay();
    (next.transport = transport).sendMessage(this.tether.greetNext(next.relocation));
  }

  #stay() {
    if (this.#next?.relocation === this.tether.relocation) this.tether.abandonMove(this);
  }

  /** @param {Uint8Array} message */
  #hearNext(message) {
    const [next, way] = [this.#next, this.#way];
    if (this.closed !== null || !way || next?.relocation !== this.tether.relocation || !this.handleNextMessage(message))
      return;
    this.#transport?.close();
    [this.#transport, way.door, this.#next, this.#dismissal] = [next.transport, next.door, null, null];
    this.flush();
  }

  /** A silent connection is kept until the next stands, so a gateway that was only held up loses no client. */
  async #redial() {
    const way = this.#way;
    if (this.#isDialing || !way) return;
    this.#isDialing = true;
    this.#referral ??= findGateway(new URL("/rejoin", way.server))
      .then((door) => (way.door = door))
      // Without a master the last gateway is tried, and then the master is asked again.
      .catch(() => {})
      .finally(() => (this.#referral = null));
    await within(this.#referral, MASTER_PATIENCE_MS).catch(() => {});
    const transport = this.closed === null ? await this.#dial(way).catch(() => null) : null;
    if (transport && this.closed === null && this.tether.pollContact(this) === "lost") {
      this.#transport?.close();
      [this.#transport, this.#dismissal] = [transport, null];
      this.resume();
      this.flush();
    } else transport?.close();
    setTimeout(() => (this.#isDialing = false), REDIAL_PERIOD_MS);
  }

  /** Sends what waits now, and not within the next few milliseconds. */
  flush() {
    if (this.closed !== null) return;
    const contact = this.tether.pollContact(this);
    if (contact === "over") return this.#end(`${this.#dismissal ?? LOST}, and the visit could not be resumed`);
    if (contact === "lost") this.#redial();
    if (this.tether.relocation || this.#next) this.#followMove();
    if (this.now() - this.#lastPing >= PING_PERIOD_S) {
      this.#lastPing = this.now();
      if (++this.#unanswered * PING_PERIOD_S > SILENCE_S && !this.tether.ticket)
        return this.#end(`the server was silent for ${SILENCE_S} s`);
      this.ping();
    }
    for (const message of this.outbox.splice(0)) this.#transport?.sendMessage(message);
    const datagram = this.pollDatagram(MAX_DATAGRAM_BYTES);
    if (datagram) this.#transport?.sendDatagram(datagram);
    if (datagram) this.#next?.transport?.sendDatagram(this.nextDatagram(MAX_DATAGRAM_BYTES));
  }

  /** Leaves the world. */
  close() {
    this.#end("the client has left");
  }

  /** @param {() => void} handle */
  #receive(handle) {
    if (this.closed !== null) return;
    try {
      handle();
    } catch (error) {
      return this.#end(wordsOf(error));
    }
    this.#unanswered = 0;
    // A page that is hidden gets hardly any timers.
    this.flush();
  }

  /** @param {string} reason */
  #end(reason) {
    if (this.closed !== null) return;
    this.closed = reason;
    clearInterval(this.#timer);
    globalThis.document?.removeEventListener("visibilitychange", this.#letGo);
    // Without the last of these, the entity would wait out the grace.
    for (const message of [...this.outbox, Uint8Array.of(FROM_CLIENT.leave)]) this.#transport?.sendMessage(message);
    this.#transport?.close();
    // It may have the seat by now.
    this.#next?.transport?.sendMessage(Uint8Array.of(FROM_CLIENT.leave));
    this.#next?.transport?.close();
    this.emit("close", reason);
  }
}

/**
 * Joins the world at a URL, and waits until the game has let the client in. Fails with the reason if it does not.
 * @param {string | URL} server
 * @param {Options} options
 */
export async function connect(server, options = {}) {
  const { name = "", watch, zone, token } = options;
  if (zone !== undefined && !watch) throw new TypeError("players join in the first zone: `zone` goes with `watch`");
  if (!/^https?:/.test(String(server))) throw new TypeError(`${server} is not a URL like http://127.0.0.1:4700`);
  const client = new Client(watch ? { watch, zone, token } : { name, token }, () => performance.now() / 1000);
  await client.open(new URL(server), options);
  return client;
}
