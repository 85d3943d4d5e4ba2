// Joining the parts of long messages.

import { Reader, joined, malformed } from "./bytes.js";

const PART = 5;
const QUEUES = 4;
const MAX_WHOLE_BYTES = 4 << 20;

/** What one connection has brought of each queue's long message. */
export class Parts {
  /** @type {Uint8Array[][]} */
  #queues = Array.from({ length: QUEUES }, () => []);

  /**
   * Gives a message once it is whole.
   * @param {Uint8Array} message
   */
  read(message) {
    const reader = new Reader(message);
    if (message[0] !== PART) return reader;
    const [, parts, isLast, bytes] = [reader.byte(), this.#queues[reader.byte()], reader.flag(), reader.sized()];
    if (!parts || parts.reduce((sum, part) => sum + part.length, bytes.length) > MAX_WHOLE_BYTES)
      throw malformed("part of a message");
    parts.push(bytes);
    return isLast ? new Reader(joined(parts.splice(0))) : null;
  }
}
