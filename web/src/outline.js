// What a page can read of a game's schema.

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {boolean} isPublic otherwise only the entity's player sees it
 * @property {string} type bool, unsigned, signed, floats, angle, rotation, enum, entity, text or bytes
 * @property {string} shape one, optional or list
 * @property {string[]} variants an enum's
 */

/**
 * @typedef {object} Body
 * @property {boolean} isFlat
 * @property {number} maxSpeed
 * @property {number[]} halfSides of the box that its shape is grown from
 * @property {number} radius what that is grown by
 */

/** @typedef {{ name: string, body: Body | null, isPredicted: boolean, fields: Field[] }} Kind */
/** @typedef {{ name: string, isFromPlayers: boolean, fields: Field[] }} MessageType */

/**
 * @typedef {object} Outline
 * @property {string} name the game's
 * @property {number} tickRate
 * @property {number} ticksPerFrame
 * @property {number[][] | null} bounds the lower and the upper corner of the box in which play is expected
 * @property {Kind[]} kinds
 * @property {MessageType[]} messages
 * @property {MessageType | null} input
 */

export {};
