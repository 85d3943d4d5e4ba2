// The player's own entity, moved at once by the game's own movement code, and put right when the server disagrees.

import { Reader, fromHex } from "./wire/bytes.js";
import { readOwnRecord, readRecord, writeRecord } from "./wire/record.js";
import { readSchema, strideOf } from "./wire/schema.js";

/** @import { Picture } from "./picture.js" */
/** @import { Session } from "./session.js" */
/** @import { Fields } from "./wire/record.js" */
/** @import { Body, Kind } from "./wire/schema.js" */

/**
 * One tick of movement, as the server's code does it. It changes `state`: the entity's fields, and its `x`, `y` and `z`.
 * It must do nothing else, such as play a sound: it is also run ahead of each frame, and again after each update.
 * @typedef {(state: Fields, input: Fields, dt: number) => void} Step
 */

/** The time in which a correction fades to a third, in seconds. */
const FADE = 0.1;
/** The share of inputs that may be too late for their tick, and the most that wait at the entity to see to that. */
const LATE_INPUTS = 1e-6;
const MAX_CUSHION = 6;
const LEAST_LOSS = 0.001;

/**
 * @param {Fields} to
 * @param {Fields} from
 */
function way(to, from) {
  return [to.x - from.x, to.y - from.y, to.z - from.z];
}

export class Predictor {
  /** @type {Fields | null} The entity after all the inputs sent, unless the client has none of a predicted kind. */
  state = null;
  /** @type {number[] | null} Where in the world to draw it: between ticks, with corrections fading. */
  position = null;
  /** How many times the server has had it elsewhere than was predicted. */
  corrections = 0;
  #session;
  #picture;
  #steps;
  /** What the server last said, and when. */
  #base = { id: /** @type {bigint | null} */ (null), updates: -1, time: 0, state: /** @type {Fields} */ ({}) };
  /** From where it is predicted to be to where it is drawn. */
  #offset = [0, 0, 0];
  /** In the last frame: the step that the input would have made, how much of it was shown, and when. */
  #drawn = { lead: [0, 0, 0], share: 0, now: 0 };

  /**
   * @param {Session} session
   * @param {Picture} picture
   * @param {Record<string, Step>} steps by the name of the kind that each moves, which the game must make `predicted`
   */
  constructor(session, picture, steps) {
    for (const name of Object.keys(steps)) {
      const kinds = session.fullSchema.kinds.filter((kind) => kind.isPredicted).map((kind) => kind.name);
      if (!kinds.includes(name))
        throw new Error(`\`${name}\` is not a predicted kind of the game; those are: ${kinds.join(", ") || "none"}`);
    }
    this.#session = session;
    this.#picture = picture;
    this.#steps = steps;
  }

  /**
   * Call it in each frame, after the picture's, with what the player now asks for. It sends the inputs that are due,
   * and returns how many. In many frames none is, so go on asking for a click or a jump until one has been.
   * @param {Fields} controls
   */
  update(controls) {
    const session = this.#session;
    const { input: type, tickRate } = session.fullSchema;
    const kind = session.id === null ? undefined : session.view?.byId.get(session.id)?.kind;
    const step = kind && Object.hasOwn(this.#steps, kind.name) ? this.#steps[kind.name] : undefined;
    if (!kind?.body || !step || !type) this.state = null;
    else if (this.#base.updates !== session.stats.updates || this.#base.id !== session.id)
      this.#reconcile(kind, kind.body, step);
    const { state } = this;
    let sent = 0;
    if (!state || !step || !type) {
      [this.position, session.inputs.cushion] = [null, 0];
      while (session.sendInput(controls, this.#picture.time)) sent++;
      return sent;
    }
    const input = readRecord(type.fields, writeRecord(type, controls));
    const leadOf = () => {
      const ahead = structuredClone(state);
      step(ahead, input, 1 / tickRate);
      return way(ahead, state);
    };
    // A change of input counts for the whole tick, and what has been drawn of that was otherwise.
    const [now, drawn, fresh] = [session.now(), this.#drawn, leadOf()];
    const fade = Math.exp(-(now - drawn.now) / FADE);
    this.#offset = this.#offset.map((part, axis) => (part + (drawn.lead[axis] - fresh[axis]) * drawn.share) * fade);
    for (; session.sendInput(controls, this.#picture.time); sent++) step(state, input, 1 / tickRate);
    const [lead, share] = [leadOf(), Math.min(1, 1 - ((session.inputs.nextDue ?? now) - now) / session.tickPeriod)];
    this.#drawn = { lead, share, now };
    this.position = [state.x, state.y, state.z].map((part, axis) => part + lead[axis] * share + this.#offset[axis]);
    return sent;
  }

  /**
   * @param {Kind} kind
   * @param {Body} body
   * @param {Step} step
   */
  #reconcile(kind, body, step) {
    const { id, inputs, fullSchema: schema, stats, time, clock, framePeriod, ownRecord } = this.#session;
    const own = readOwnRecord(kind, ownRecord);
    if (own.x === undefined) return void (this.state = null);
    const [before, base] = [this.#base.id === id ? this.state : null, this.#base];
    const state = structuredClone({
      ...readRecord(kind.fields, new Uint8Array()),
      ...this.#session.get(id)?.fields,
      ...own,
    });
    const isJump =
      !before || Math.hypot(...way(state, base.state)) > strideOf(schema, body, time - base.time + framePeriod);
    this.#base = { id, updates: stats.updates, time, state: own };
    for (const { record } of inputs.unapplied)
      step(state, readRecord(schema.input?.fields ?? [], record), 1 / schema.tickRate);
    const error = before ? way(before, state) : [0, 0, 0];
    // Less than this is a last bit, in which JavaScript's functions may differ from Rust's.
    this.corrections += Number(Math.hypot(...error) > body.step * 1e-3);
    this.#offset = this.#offset.map((part, axis) => (isJump ? 0 : part + error[axis]));
    this.state = state;
    // An input is sent twice in each tick until it has arrived.
    const repeats = Math.log(LATE_INPUTS) / Math.log(Math.max(LEAST_LOSS, clock.loss)) - 1;
    inputs.cushion = Math.min(
      MAX_CUSHION,
      Math.ceil((clock.estimate(framePeriod)?.jitter ?? 0) * schema.tickRate + repeats / 2),
    );
  }
}

/**
 * Throws unless a step does what the Rust one did in a recording from `cellmesh::sim::record_steps`.
 * @param {string} recording
 * @param {Step} step
 * @param {number} tolerance by how much a number may differ
 */
export function checkSteps(recording, step, tolerance = 0) {
  const { schema: hex, kind: index, steps } = JSON.parse(recording);
  const schema = readSchema(new Reader(fromHex(hex)));
  /** @type {(a: any, b: any) => boolean} */
  const agree = (a, b) => {
    if (typeof a === "number") return Math.abs(a - b) <= tolerance;
    return a?.every
      ? a.length === b?.length && a.every((/** @type {any} */ part, /** @type {number} */ at) => agree(part, b[at]))
      : a === b;
  };
  if (steps.length === 0) throw new Error("the recording has no steps");
  steps.forEach((/** @type {string[]} */ [before, input, after], /** @type {number} */ number) => {
    const [state, expected] = [before, after].map((record) => readOwnRecord(schema.kinds[index], fromHex(record)));
    step(state, readRecord(schema.input?.fields ?? [], fromHex(input)), 1 / schema.tickRate);
    const wrong = Object.keys(expected).find((name) => !agree(expected[name], state[name]));
    if (wrong)
      throw new Error(`in step ${number}, \`${wrong}\` is ${state[wrong]} here and ${expected[wrong]} in Rust`);
  });
}
