// The world as it should be drawn: a little in the past, so that entities move smoothly between updates.

import { Trail } from "./trail.js";

/** @import { Session } from "./session.js" */
/** @import { Fields } from "./wire/record.js" */

/** The picture's time runs at most this share more slowly, or more quickly, while its delay changes. */
const SLEW = [0.1, 0.03];
/** If it is further than this from where it should be, in seconds, it jumps. */
const MAX_DRIFT = 0.5;

/** An entity as it should be drawn now. */
export class Shown {
  /** @type {Fields} Angles, rotations and floats with a step change smoothly. All else changes in its frame. */
  fields = {};

  /**
   * @internal
   * @param {Trail} trail
   */
  constructor(trail) {
    this.id = trail.tracked.id;
    this.kind = trail.tracked.kind.name;
    /** Whether it has no position. */
    this.isWorldwide = trail.tracked.kind.body === null;
    /** Its position in the world. */
    this.x = trail.at[0];
    this.y = trail.at[1];
    this.z = trail.at[2];
    /** Whether no update has yet come of this time, so that its position is a guess. */
    this.isExtrapolated = trail.isExtrapolated;
    /** Whether it has teleported since the picture was last updated. */
    this.hasJumped = trail.hasJumped;
    // Most callers read the fields of few entities, so they are worked out only then.
    Object.defineProperty(this, "fields", { get: () => trail.fields });
  }
}

export class Picture {
  /** The world time that it shows, in seconds. */
  time = 0;
  /** How far that is behind the newest state that can have arrived. It follows the link's jitter and loss. */
  delay = 0;
  /** What `toLocal` measures from. Keep it near the camera, and 32-bit floats stay precise however far out that is. */
  origin = [0, 0, 0];
  #session;
  /** @type {Map<bigint, Trail>} */
  #trails = new Map();
  #updates = 0;
  #crossings = 0;
  /** @type {{ offset: number, delay: number } | null} */
  #estimate = null;
  #reading = -Infinity;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
  }

  /** Call it once before each frame is drawn. */
  update() {
    const { clock, stats } = this.#session;
    if (this.#crossings !== stats.crossings) {
      [this.#crossings, this.#estimate, this.#reading] = [stats.crossings, null, -Infinity];
      this.#trails.clear();
    }
    if (this.#updates !== stats.updates) this.#follow();
    if (!this.#estimate) return;
    const reading = clock.read(this.#session.now());
    const [passed, newest] = [reading - this.#reading, reading - this.#estimate.offset];
    const drift = newest - this.#estimate.delay - (this.time + passed);
    const isNear = Math.abs(drift) <= MAX_DRIFT;
    this.time = isNear
      ? this.time + passed + Math.max(-SLEW[0] * passed, Math.min(SLEW[1] * passed, drift))
      : newest - this.#estimate.delay;
    [this.#reading, this.delay] = [reading, newest - this.time];
    for (const trail of this.#trails.values()) {
      trail.advance(this.time, Math.min(passed, MAX_DRIFT));
      if (trail.time >= trail.ends) this.#trails.delete(trail.tracked.id);
    }
  }

  #follow() {
    const { clock, framePeriod, fullSchema: schema, stats, time, view } = this.#session;
    [this.#updates, this.#estimate] = [stats.updates, clock.estimate(framePeriod)];
    for (const [id, trail] of this.#trails) if (!view?.byId.has(id)) trail.ends = Math.min(trail.ends, time);
    for (const [id, tracked] of view?.byId ?? []) {
      let trail = this.#trails.get(id);
      if (!trail || trail.tracked.stay !== tracked.stay) this.#trails.set(id, (trail = new Trail(tracked)));
      trail.tracked = tracked;
      trail.follow(schema, framePeriod);
    }
  }

  /**
   * A position in the world, as measured from the origin.
   * @param {ArrayLike<number> | { x: number, y: number, z: number }} at
   */
  toLocal(at) {
    const parts = "x" in at ? [at.x, at.y, at.z] : at;
    return this.origin.map((part, axis) => (parts[axis] ?? 0) - part);
  }

  /** @param {bigint | null} id */
  get(id) {
    const trail = id === null ? undefined : this.#trails.get(id);
    return trail?.isShown ? new Shown(trail) : undefined;
  }

  /** Every entity that is to be drawn. */
  entities() {
    return [...this.#trails.values()].filter((trail) => trail.isShown).map((trail) => new Shown(trail));
  }
}
