import { schema, t } from "@colyseus/schema";

export const Player = schema({ x: t.uint16(), y: t.uint16() }, "Player");
export const State = schema({ players: t.map(Player).view() }, "State");
