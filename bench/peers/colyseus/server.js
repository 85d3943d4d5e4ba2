// Colyseus's part of a period: one shared encode and then one for each view, as the package's README shows.

import { Encoder, StateView } from "@colyseus/schema";
import { Player, State } from "./state.js";

// The encoder's warning on overflow advises this. It holds the patches of all views, even in the first period.
Encoder.BUFFER_SIZE = 4 * 1024 * 1024;

export class Server {
  #state = new State();
  #encoder = new Encoder(this.#state);
  #players;
  #views;

  /** @param {number} count */
  constructor(count) {
    this.#players = Array.from({ length: count }, () => new Player({ x: 0, y: 0 }));
    this.#players.forEach((player, id) => this.#state.players.set(String(id), player));
    this.#views = this.#players.map(() => new StateView());
  }

  /**
   * @param {Uint16Array} steps
   * @param {import("./search.js").Search} search
   * @param {(client: number, patch: Uint8Array) => void} send
   */
  tick(steps, { enters, leaves }, send) {
    const players = this.#players;
    const views = this.#views;
    for (let id = 0; id < players.length; id++) {
      players[id].x = steps[2 * id];
      players[id].y = steps[2 * id + 1];
    }
    for (let i = 0; i < leaves.count; i++) views[leaves.viewers[i]].remove(players[leaves.players[i]]);
    for (let i = 0; i < enters.count; i++) views[enters.viewers[i]].add(players[enters.players[i]]);

    const cursor = { offset: 0 };
    this.#encoder.encode(cursor);
    const sharedOffset = cursor.offset;
    for (let client = 0; client < views.length; client++) {
      send(client, this.#encoder.encodeView(views[client], sharedOffset, cursor));
    }
    this.#encoder.discardChanges();
  }
}
