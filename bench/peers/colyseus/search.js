// The neighbour search that a game must bring, as Colyseus has none: a uniform grid, rebuilt every period.
// It allocates nothing, so all garbage collection is the engine's.

import { workload } from "../workload.js";

// Cells of half the range fit the circle more closely than cells of the whole range.
const CELLS_PER_RANGE = 2;
const CELLS_PER_M = CELLS_PER_RANGE / workload.range_m;
const CELLS_PER_SIDE = Math.floor(workload.side_m * CELLS_PER_M) + 1;
const RANGE_SQUARED = workload.range_m * workload.range_m;

/** @param {number} metres */
const line = (metres) => (metres * CELLS_PER_M) | 0;

/** @type {(metres: Float64Array, player: number) => number} */
const cellOf = (metres, player) => line(metres[2 * player + 1]) * CELLS_PER_SIDE + line(metres[2 * player]);

/** Players that enter views, or that leave them. */
export class Crossings {
  count = 0;

  /** @param {number} players */
  constructor(players) {
    this.viewers = new Uint16Array(players * players);
    this.players = new Uint16Array(players * players);
  }

  /** @type {(viewer: number, player: number) => void} */
  push(viewer, player) {
    this.viewers[this.count] = viewer;
    this.players[this.count++] = player;
  }
}

export class Search {
  /** Where each cell begins in the sorted arrays. The cells of a row are adjacent there. */
  #starts = new Int32Array(CELLS_PER_SIDE * CELLS_PER_SIDE + 1);
  #sortedPlayers;
  #sortedMetres;
  #views;
  #viewSizes;
  #found;
  /** All zero between viewers. */
  #wasSeen;

  /** @param {number} players */
  constructor(players) {
    this.#sortedPlayers = new Uint16Array(players);
    this.#sortedMetres = new Float64Array(2 * players);
    this.#views = Array.from({ length: players }, () => new Uint16Array(players));
    this.#viewSizes = new Uint16Array(players);
    this.#found = new Uint16Array(players);
    this.#wasSeen = new Uint8Array(players);
    this.enters = new Crossings(players);
    this.leaves = new Crossings(players);
  }

  /**
   * Replaces `enters` and `leaves`.
   * @param {Float64Array} metres
   * @returns {number} the players in view, summed over the viewers
   */
  update(metres) {
    this.#sort(metres);
    this.enters.count = this.leaves.count = 0;
    let visible = 0;
    for (let viewer = 0; viewer < this.#views.length; viewer++) {
      const count = this.#find(metres, viewer);
      this.#compare(viewer, count);
      visible += count;
    }
    return visible;
  }

  /** @param {Float64Array} metres */
  #sort(metres) {
    const starts = this.#starts.fill(0);
    for (let player = 0; player < this.#views.length; player++) starts[cellOf(metres, player)]++;
    for (let cell = 1; cell < starts.length; cell++) starts[cell] += starts[cell - 1];
    for (let player = 0; player < this.#views.length; player++) {
      const slot = --starts[cellOf(metres, player)];
      this.#sortedPlayers[slot] = player;
      this.#sortedMetres[2 * slot] = metres[2 * player];
      this.#sortedMetres[2 * slot + 1] = metres[2 * player + 1];
    }
  }

  /** @type {(metres: Float64Array, viewer: number) => number} */
  #find(metres, viewer) {
    const found = this.#found;
    const sortedPlayers = this.#sortedPlayers;
    const sortedMetres = this.#sortedMetres;
    const x = metres[2 * viewer];
    const y = metres[2 * viewer + 1];
    const left = Math.max(line(x) - CELLS_PER_RANGE, 0);
    const right = Math.min(line(x) + CELLS_PER_RANGE, CELLS_PER_SIDE - 1);
    const bottom = Math.min(line(y) + CELLS_PER_RANGE, CELLS_PER_SIDE - 1);
    let count = 0;
    for (let row = Math.max(line(y) - CELLS_PER_RANGE, 0); row <= bottom; row++) {
      const end = this.#starts[row * CELLS_PER_SIDE + right + 1];
      for (let slot = this.#starts[row * CELLS_PER_SIDE + left]; slot < end; slot++) {
        const dx = x - sortedMetres[2 * slot];
        const dy = y - sortedMetres[2 * slot + 1];
        // No branch, as about half of the candidates are in range.
        found[count] = sortedPlayers[slot];
        count += +(dx * dx + dy * dy <= RANGE_SQUARED);
      }
    }
    return count;
  }

  /** @type {(viewer: number, count: number) => void} */
  #compare(viewer, count) {
    const found = this.#found;
    const wasSeen = this.#wasSeen;
    const view = this.#views[viewer];
    const size = this.#viewSizes[viewer];
    for (let i = 0; i < size; i++) wasSeen[view[i]] = 1;
    for (let i = 0; i < count; i++) {
      if (!wasSeen[found[i]]) this.enters.push(viewer, found[i]);
      wasSeen[found[i]] = 0;
    }
    for (let i = 0; i < size; i++) {
      if (wasSeen[view[i]]) this.leaves.push(viewer, view[i]);
      wasSeen[view[i]] = 0;
    }
    this.#views[viewer] = found;
    this.#viewSizes[viewer] = count;
    this.#found = view;
  }
}
