// The postcard format that messages and records are in.

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const encoder = new TextEncoder();

/** @param {string} what */
export function malformed(what) {
  return new Error(`the server sent a malformed ${what}`);
}

export class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  /** @param {number} count */
  take(count) {
    if (count > this.bytes.length - this.at) throw malformed("message");
    return this.bytes.subarray(this.at, (this.at += count));
  }

  /** @param {number} count */
  view(count) {
    const bytes = this.take(count);
    return new DataView(bytes.buffer, bytes.byteOffset, count);
  }

  byte() {
    return this.take(1)[0];
  }

  flag() {
    return this.byte() !== 0;
  }

  long() {
    for (let value = 0n, shift = 0n; shift < 70n; shift += 7n) {
      const byte = this.byte();
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return value;
    }
    throw malformed("number");
  }

  varint() {
    return this.bytes[this.at] < 128 ? this.bytes[this.at++] : Number(this.long());
  }

  signed() {
    const value = this.varint();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  f32() {
    return this.view(4).getFloat32(0, true);
  }

  f64() {
    return this.view(8).getFloat64(0, true);
  }

  sized() {
    return this.take(this.varint());
  }

  text() {
    return decoder.decode(this.sized());
  }

  /**
   * @template T
   * @param {() => T} read
   */
  option(read) {
    return this.flag() ? read() : null;
  }

  /**
   * @template T
   * @param {() => T} read
   */
  list(read) {
    const items = [];
    for (let count = this.varint(); count > 0; count--) items.push(read());
    return items;
  }
}

export class Writer {
  /** @type {number[]} */
  bytes = [];

  /** @param {Iterable<number>} bytes */
  raw(bytes) {
    for (const byte of bytes) this.bytes.push(byte);
    return this;
  }

  /** @param {number} value */
  varint(value) {
    for (; value >= 128; value = Math.floor(value / 128)) this.bytes.push((value % 128) | 128);
    return this.raw([value]);
  }

  /** @param {number} value */
  signed(value) {
    return this.varint(value < 0 ? -2 * value - 1 : 2 * value);
  }

  /**
   * @param {bigint} value
   * @param {number} count its bytes
   */
  integer(value, count) {
    return this.raw(new Uint8Array(BigInt64Array.of(value).buffer, 0, count));
  }

  /**
   * @param {number} value
   * @param {boolean} isWide
   */
  float(value, isWide) {
    return this.raw(new Uint8Array((isWide ? Float64Array : Float32Array).of(value).buffer));
  }

  /** @param {Uint8Array} bytes */
  sized(bytes) {
    return this.varint(bytes.length).raw(bytes);
  }

  finish() {
    return Uint8Array.from(this.bytes);
  }
}

/** @param {string} text */
export function utf8(text) {
  return encoder.encode(text);
}

/** @param {string} hex */
export function fromHex(hex) {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/** @param {Uint8Array[]} parts */
export function joined(parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
  return whole;
}
