// Going to the gateway of another region. The present connection serves until the client is seated on the next.

import { malformed } from "./wire/bytes.js";
import { Parts } from "./wire/parts.js";
import { readSchema } from "./wire/schema.js";

/** @import { Door } from "./transports.js" */
/** @import { Reader } from "./wire/bytes.js" */
/** @import { Schema } from "./wire/schema.js" */

/** From an invitation until the client is seated, or stays. */
export class Relocation {
  /** Whether the client has said hello on the next connection, and whether the present one has since ended. */
  isGreeted = false;
  isCommitted = false;
  /**
   * @type {{ mark?: number, arrived?: number }} The next gateway goes on from those in the hello, so later ones count only
   * if the client stays.
   */
  withheld = {};
  #parts = new Parts();
  /** @type {Schema | null} */
  #schema = null;

  /**
   * @param {Reader} reader the invitation
   * @param {number} now
   */
  constructor(reader, now) {
    const hash = () => Array.from(reader.take(32), (byte) => byte.toString(16).padStart(2, "0")).join("");
    /** @type {Door} */
    this.door = { gateway: reader.text(), hashes: [hash(), hash()], hasTls: reader.flag() };
    this.pass = reader.sized().slice();
    this.since = now;
  }

  /**
   * Takes a message of the next connection. Gives the seat, once that has come after the schema.
   * @param {Uint8Array} message
   */
  read(message) {
    const reader = this.#parts.read(message);
    if (!reader) return null;
    if (reader.varint() !== (this.#schema ? 1 : 0)) throw malformed("sequence of messages");
    if (this.#schema) return { schema: this.#schema, id: reader.option(() => reader.long()) };
    this.#schema = readSchema(reader);
    return null;
  }
}
